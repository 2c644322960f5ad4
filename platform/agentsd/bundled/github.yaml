kind: Toolset
name: github
description: GitHub's repositories, issues, pull requests and files.
http:
  base_url: https://api.github.com
  auth: {secret: GITHUB_TOKEN}
  headers: {Accept: application/vnd.github+json, X-GitHub-Api-Version: "2026-03-10"}
  tools:
    get_repo:
      description: Get a repository's description, default branch and counts.
      path: /repos/{{ inputs.repo | split('/') }}
      inputs:
        repo: &repo
          {type: string, format: caseless, pattern: "^[A-Za-z0-9_-]+/[A-Za-z0-9_.-]+$", description: As OWNER/NAME.}
      result:
        repo: "{{ body.full_name }}"
        description: "{{ body.description }}"
        private: "{{ body.private }}"
        archived: "{{ body.archived }}"
        default_branch: "{{ body.default_branch }}"
        language: "{{ body.language | default(none) }}"
        topics: "{{ body.topics | default([]) }}"
        stars: "{{ body.stargazers_count }}"
        open_issues: "{{ body.open_issues_count }}"
        url: "{{ body.html_url }}"

    list_issues:
      description: List a repository's issues, newest first, without its pull requests.
      path: /repos/{{ inputs.repo | split('/') }}/issues
      inputs:
        repo: *repo
        state: &state {type: string, enum: [open, closed, all], default: open}
        labels: {type: array, items: {type: string}, default: null, description: Only issues with all of these.}
        assignee: {type: string, default: null, description: "A login, `none`, or `*` for anyone."}
        since: &since {type: string, default: null, description: Only those updated after this ISO instant.}
      query: {labels: "{{ inputs.labels | join(',') if inputs.labels }}"}
      # One that is opened meanwhile pushes the last of a page onto the next.
      pages: {size_param: per_page, key: &once "{{ item.number }}", when: "{{ 'pull_request' not in item }}"}
      result: &issue
        number: "{{ item.number }}"
        title: "{{ item.title }}"
        state: "{{ item.state }}"
        author: &author "{{ item.user.login | default(none) }}"
        labels: "{{ item.labels | map(attribute='name') }}"
        comments: "{{ item.comments }}"
        created_at: "{{ item.created_at }}"
        updated_at: "{{ item.updated_at }}"
        url: "{{ item.html_url }}"

    search_issues:
      description: Search one repository's issues or pull requests.
      path: /search/issues
      inputs:
        repo: *repo
        query: {type: string, description: "Words and qualifiers, as in: crash label:bug is:open"}
        type: {type: string, enum: [issue, pr], default: issue}
      refuse: &other_repos >-
        {% for word in ['repo:', 'org:', 'user:', 'owner:'] if word in inputs.query | lower %}
        the query cannot hold {{ word }} since `repo` says where to search.{% endfor %}
      # With a GitHub App's user token, a search that has neither of these two qualifiers gets 422.
      query: {q: "repo:{{ inputs.repo }} is:{{ 'pull-request' if inputs.type == 'pr' else 'issue' }} {{ inputs.query }}"}
      pages:
        items: "{{ body.items }}"
        size_param: per_page
        key: *once
        # A search that runs out of time says so, and none gives more than 1,000 results.
        partial: &cut_short "{{ body.incomplete_results | default(false) or body.total_count | default(0) > 1000 }}"
        # An OR in the query could reach past the repository.
        when: "{{ (item.repository_url | lower).endswith('/repos/' ~ inputs.repo) }}"
      result: *issue

    get_issue:
      description: Get an issue, with its text.
      path: /repos/{{ inputs.repo | split('/') }}/issues/{{ inputs.number }}
      inputs:
        repo: *repo
        number: &number {type: integer, minimum: 1, description: The number of the issue or pull request.}
      result:
        number: "{{ body.number }}"
        title: "{{ body.title }}"
        body: "{{ body.body | default('', true) }}"
        state: "{{ body.state }}"
        author: "{{ body.user.login | default(none) }}"
        labels: "{{ body.labels | map(attribute='name') }}"
        assignees: "{{ body.assignees | default([], true) | map(attribute='login') }}"
        comments: "{{ body.comments }}"
        created_at: "{{ body.created_at }}"
        url: "{{ body.html_url }}"

    create_issue:
      description: Open an issue.
      method: POST
      path: /repos/{{ inputs.repo | split('/') }}/issues
      inputs:
        repo: *repo
        title: string
        body: &text {type: string, default: null, description: Markdown.}
        labels: &names {type: array, items: {type: string}, default: null}
        assignees: *names
      result: &numbered {number: "{{ body.number }}", state: "{{ body.state }}", url: "{{ body.html_url }}"}

    update_issue:
      description: Change, close or reopen an issue. What is not given stays as it is.
      method: PATCH
      effect: idempotent
      path: /repos/{{ inputs.repo | split('/') }}/issues/{{ inputs.number }}
      inputs:
        repo: *repo
        number: *number
        title: {type: string, default: null}
        body: *text
        state: {type: string, enum: [open, closed], default: null}
        state_reason: {type: string, enum: [completed, not_planned, duplicate, reopened], default: null}
        assignees: {type: array, items: {type: string}, default: null, description: Replaces the assignees.}
      result: *numbered

    list_labels:
      description: List the labels that a repository has.
      path: /repos/{{ inputs.repo | split('/') }}/labels
      inputs: {repo: *repo}
      pages: {size_param: per_page, limit: 100}
      result: {name: "{{ item.name }}", description: "{{ item.description }}"}

    add_labels:
      description: Add labels to an issue or a pull request. Gives all that it then has.
      method: POST
      effect: idempotent
      path: /repos/{{ inputs.repo | split('/') }}/issues/{{ inputs.number }}/labels
      inputs:
        repo: *repo
        number: *number
        labels: {type: array, items: {type: string}, minItems: 1}
      result: &labels {labels: "{{ body | map(attribute='name') }}"}

    remove_label:
      description: Take a label off an issue or a pull request. Gives those that remain.
      method: DELETE
      path: /repos/{{ inputs.repo | split('/') }}/issues/{{ inputs.number }}/labels/{{ inputs.label }}
      inputs: {repo: *repo, number: *number, label: string}
      result: *labels

    list_comments:
      description: List the comments on an issue or a pull request, oldest first.
      path: /repos/{{ inputs.repo | split('/') }}/issues/{{ inputs.number }}/comments
      inputs: {repo: *repo, number: *number, since: *since}
      pages: {size_param: per_page}
      result: {id: "{{ item.id }}", author: *author, body: "{{ item.body }}", created_at: "{{ item.created_at }}"}

    add_comment:
      description: Comment on an issue or a pull request.
      method: POST
      path: /repos/{{ inputs.repo | split('/') }}/issues/{{ inputs.number }}/comments
      inputs: {repo: *repo, number: *number, body: {type: string, description: Markdown.}}
      result: &made {id: "{{ body.id }}", url: "{{ body.html_url }}"}

    list_pull_requests:
      description: List a repository's pull requests, newest first.
      path: /repos/{{ inputs.repo | split('/') }}/pulls
      inputs:
        repo: *repo
        state: *state
        base: {type: string, default: null, description: Only those into this branch.}
      pages: {size_param: per_page, key: *once}
      result:
        number: "{{ item.number }}"
        title: "{{ item.title }}"
        state: "{{ 'merged' if item.merged_at else item.state }}"
        draft: "{{ item.draft | default(false) }}"
        author: *author
        head: "{{ item.head.ref }}"
        base: "{{ item.base.ref }}"
        updated_at: "{{ item.updated_at }}"
        url: "{{ item.html_url }}"

    get_pull_request:
      description: Get a pull request, with its text and the size of its changes.
      path: &pull /repos/{{ inputs.repo | split('/') }}/pulls/{{ inputs.number }}
      inputs: &one {repo: *repo, number: *number}
      result:
        number: "{{ body.number }}"
        title: "{{ body.title }}"
        body: "{{ body.body or '' }}"
        state: "{{ 'merged' if body.merged_at else body.state }}"
        draft: "{{ body.draft | default(false) }}"
        mergeable: "{{ body.mergeable }}"
        author: "{{ body.user.login | default(none) }}"
        labels: "{{ body.labels | map(attribute='name') }}"
        head: "{{ body.head.ref }}"
        head_sha: "{{ body.head.sha }}"
        base: "{{ body.base.ref }}"
        additions: "{{ body.additions }}"
        deletions: "{{ body.deletions }}"
        changed_files: "{{ body.changed_files }}"
        url: "{{ body.html_url }}"

    get_diff:
      description: Get a pull request's changes, as the text of a unified diff.
      path: *pull
      inputs: *one
      headers: {Accept: application/vnd.github.diff}

    list_changed_files:
      description: List the files that a pull request changes.
      path: /repos/{{ inputs.repo | split('/') }}/pulls/{{ inputs.number }}/files
      inputs: *one
      pages: {size_param: per_page, limit: 100}
      result:
        path: "{{ item.filename }}"
        status: "{{ item.status }}"
        additions: "{{ item.additions }}"
        deletions: "{{ item.deletions }}"

    create_pull_request:
      description: Open a pull request from a branch.
      method: POST
      path: /repos/{{ inputs.repo | split('/') }}/pulls
      inputs:
        repo: *repo
        title: string
        head: {type: string, description: The branch with the changes.}
        base: {type: string, description: The branch to merge them into.}
        body: *text
        draft: {type: boolean, default: false}
      result: *numbered

    review_pull_request:
      description: Review a pull request, with comments on its lines. It neither approves nor blocks.
      path: /repos/{{ inputs.repo | split('/') }}/pulls/{{ inputs.number }}/reviews
      inputs:
        repo: *repo
        number: *number
        body: {type: string, description: "The summary, as Markdown."}
        comments:
          type: array
          default: null
          items:
            type: object
            required: [path, line, body]
            additionalProperties: false
            properties:
              path: {type: string}
              line: {type: integer, description: A line of the new file that the diff shows.}
              body: {type: string}
      body: {event: COMMENT}
      result: *made

    get_branch:
      description: Get the commit that a branch is at.
      path: /repos/{{ inputs.repo | split('/') }}/git/ref/heads/{{ inputs.branch | split('/') }}
      inputs: {repo: *repo, branch: string}
      result: &branch {branch: "{{ inputs.branch }}", sha: "{{ body.object.sha }}"}

    create_branch:
      description: Start a branch at a commit.
      path: /repos/{{ inputs.repo | split('/') }}/git/refs
      inputs: {repo: *repo, branch: string, sha: {type: string, description: "The commit, as get_branch gives it."}}
      body: {ref: "refs/heads/{{ inputs.branch }}"}
      result: *branch

    get_file:
      description: Read a text file of up to 1 MB.
      path: &contents /repos/{{ inputs.repo | split('/') }}/contents/{{ inputs.path | split('/') }}
      inputs:
        repo: *repo
        path: &path {type: string, format: path, description: From the top of the repository.}
        ref: &ref {type: string, default: null, description: "A branch, tag or commit. By default, the repository's default branch."}
      error: >-
        {{ 'this is not a file; for a folder, use list_directory' if body.type | default('dir') != 'file'
        else 'the file is larger than 1 MB' if body.encoding != 'base64' }}
      result: {path: "{{ body.path }}", sha: "{{ body.sha }}", content: "{{ body.content | b64decode }}"}

    list_directory:
      description: List a folder of a repository, up to its first 1,000 entries.
      path: /repos/{{ inputs.repo | split('/') }}/contents/{{ inputs.path | split('/') if inputs.path not in ['', '.'] else [] }}
      inputs:
        repo: *repo
        path: {type: string, format: path, default: ., description: From the top of the repository.}
        ref: *ref
      error: "{{ 'this is not a folder; for a file, use get_file' if body is mapping }}"
      pages: {by: none, limit: 200, partial: "{{ body | length >= 1000 }}"}
      result: {path: "{{ item.path }}", type: "{{ item.type }}", size: "{{ item.size }}"}

    put_file:
      description: Create or replace a text file, as one commit.
      method: PUT
      path: *contents
      inputs:
        repo: *repo
        path: *path
        content: string
        message: {type: string, description: The commit's message.}
        branch: {type: string, description: The branch to commit to.}
        sha: {type: string, default: null, description: "To replace a file: its `sha`, as get_file gives it."}
      # Each of these would be another name for a branch that a rule denies.
      refuse: >-
        {{ "give the branch's plain name" if inputs.branch in ['', 'HEAD'] or inputs.branch.split('/')[0] in ['refs', 'heads'] }}
      body: {content: "{{ inputs.content | b64encode }}"}
      result: {sha: "{{ body.content.sha }}", commit: "{{ body.commit.sha }}", url: "{{ body.commit.html_url }}"}

    search_code:
      description: Search the default branch of one repository.
      path: /search/code
      inputs:
        repo: *repo
        query: {type: string, description: "Words and qualifiers, as in: parse_config language:python"}
      refuse: *other_repos
      query: {q: "repo:{{ inputs.repo }} {{ inputs.query }}"}
      headers: {Accept: application/vnd.github.text-match+json}
      pages:
        items: "{{ body.items }}"
        size_param: per_page
        partial: *cut_short
        when: "{{ item.repository.full_name | lower == inputs.repo }}"
      result:
        path: "{{ item.path }}"
        matches: "{{ item.text_matches | default([]) | map(attribute='fragment') }}"
        url: "{{ item.html_url }}"
