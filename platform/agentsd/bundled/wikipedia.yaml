kind: Toolset
name: wikipedia
description: Searching Wikipedia.
concurrency: 1 # Wikimedia asks for requests in series, from a client that names itself.
http:
  base_url: https://en.wikipedia.org
  headers: {User-Agent: agentsd (a bot that searches for its user) aiohttp}
  error: "{{ body.error.info | default(none) if body is mapping else 'the answer is not JSON' }}"
  tools:
    search:
      description: Search Wikipedia's articles. Gives each one's title, URL, first sentences and last change.
      path: /w/api.php
      inputs:
        query: {type: string, minLength: 1, maxLength: 300, description: Words that the article should have.}
        limit: {type: integer, minimum: 1, maximum: 20, default: 5, description: The most articles to give.}
      query:
        action: query
        format: json
        formatversion: 2
        generator: search
        gsrsearch: "{{ inputs.query }}"
        gsrlimit: "{{ inputs.limit }}"
        prop: extracts|info|revisions
        inprop: url
        rvprop: timestamp
        exintro: 1
        explaintext: 1
        exchars: 600
      result:
        each: "{{ body.query.pages | default([]) | sort(attribute='index') }}"
        value:
          title: "{{ item.title }}"
          url: "{{ item.fullurl }}"
          snippet: "{{ item.extract | default('') }}"
          published: "{{ item.revisions[0].timestamp | default('') }}"
