kind: Toolset
name: github_public
description: Searching GitHub's public repositories, with no token. GitHub allows an address ten searches a minute.
concurrency: 1
http:
  base_url: https://api.github.com
  headers: {Accept: application/vnd.github+json, X-GitHub-Api-Version: "2026-03-10"}
  tools:
    search:
      description: Search public repositories by name, description and topic.
      path: /search/repositories
      inputs:
        query: {type: string, minLength: 1, maxLength: 256, description: "Words and qualifiers, as in: cron language:go"}
        limit: {type: integer, minimum: 1, maximum: 100, default: 5, description: The most repositories to give.}
      query: {q: "{{ inputs.query }}", per_page: "{{ inputs.limit }}"}
      result:
        each: "{{ body.items }}"
        value:
          title: "{{ item.full_name }}"
          url: "{{ item.html_url }}"
          snippet: "{{ item.description | truncate(1000) }}"
          published: "{{ item.pushed_at or '' }}"
          stars: "{{ item.stargazers_count }}"
