kind: Toolset
name: arxiv
description: Searching arXiv's papers.
concurrency: 1 # arXiv allows one connection, and one request in three seconds. So one call takes several queries.
http:
  base_url: https://export.arxiv.org
  headers: {Accept: application/atom+xml}
  # arXiv reports an error as a feed's only entry.
  error: >-
    {% set page = body | fromxml(['entry']) %}{% if 'feed' not in page %}the answer is not an Atom feed{% endif %}
    {%- for entry in page.feed.entry | default([]) if '/api/errors' in entry.id %}{{ entry.summary }}{% endfor %}
  tools:
    search:
      description: Search arXiv for papers that have every word of any one query. Call it at most once in three seconds.
      path: /api/query
      inputs:
        queries:
          {type: array, items: {type: string}, minItems: 1, maxItems: 50, description: Each is a few keywords.}
        limit: {type: integer, minimum: 1, maximum: 100, default: 5, description: The most papers to give.}
      refuse: "{{ 'no query has a word' if not inputs.queries | join(' ') | words }}"
      query:
        search_query: >-
          {% for words in inputs.queries | map('words') | select %}{{ ' OR ' if not loop.first -}}
          (all:{{ words | join(' AND all:') }}){% endfor %}
        max_results: "{{ inputs.limit }}"
        sortBy: relevance
      result:
        each: "{{ (body | fromxml(['entry', 'author'])).feed.entry | default([]) }}"
        value:
          title: "{{ item.title | split | join(' ') }}"
          url: "{{ item.id | replace('http://arxiv.org/', 'https://arxiv.org/') }}"
          snippet: "{{ item.summary | split | join(' ') }}"
          published: "{{ item.published }}"
          authors: "{{ (item.author | default([]))[:10] | map(attribute='name') }}"
