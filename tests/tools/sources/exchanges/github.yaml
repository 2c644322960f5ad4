# Each exchange: a tool's arguments, the request that GitHub documents for them, its answer, and the tool's result.
- tool: get_repo
  with: {repo: Acme/Widgets}
  request: GET /repos/acme/widgets
  answer: {id: 1, full_name: Acme/Widgets, description: null, private: false, archived: false, default_branch: main,
    language: C, topics: [a], stargazers_count: 5, open_issues_count: 2, html_url: u}
  result: {repo: Acme/Widgets, description: null, private: false, archived: false, default_branch: main, language: C,
    topics: [a], stars: 5, open_issues: 2, url: u}
- tool: list_issues
  with: {repo: a/b, labels: [bug, ui]}
  request: GET /repos/a/b/issues
  query: {state: open, labels: "bug,ui", per_page: "100"}
  answer:
    - &issue {number: 7, title: T, state: open, body: null, user: {login: al}, labels: [{id: 1, name: bug}], comments: 0,
      assignees: [{login: bo}], created_at: c, updated_at: d, html_url: u, repository_url: "https://api.github.com/repos/A/b"}
    - {<<: *issue, number: 8, pull_request: {url: p}}
  result: &issues
    items: [{number: 7, title: T, state: open, author: al, labels: [bug], comments: 0, created_at: c, updated_at: d, url: u}]
    truncated: false
- tool: search_issues
  with: {repo: a/b, query: crash OR hang}
  request: GET /search/issues
  query: {q: "repo:a/b is:issue crash OR hang", per_page: "100"}
  answer: {total_count: 2, items: [*issue, {<<: *issue, repository_url: "https://api.github.com/repos/a/private"}]}
  result: *issues
- tool: search_issues
  with: {repo: a/b, query: crash, type: pr}
  request: GET /search/issues
  query: {q: "repo:a/b is:pull-request crash", per_page: "100"}
  answer: {total_count: 1, items: [{<<: *issue, pull_request: {url: p}}]}
  result: *issues
- {tool: search_issues, with: {repo: a/b, query: "x REPO:a/private"}, fails: "cannot hold repo:"}
- {tool: search_code, with: {repo: a/b, query: "x org:a"}, fails: "cannot hold org:"}
- tool: get_issue
  with: &seven {repo: a/b, number: 7}
  request: GET /repos/a/b/issues/7
  answer: {<<: *issue, user: null}
  result: {number: 7, title: T, body: "", state: open, author: null, labels: [bug], assignees: [bo], comments: 0,
    created_at: c, url: u}
- tool: create_issue
  with: {repo: a/b, title: T, labels: [bug], body: null}
  request: POST /repos/a/b/issues
  body: {title: T, labels: [bug]}
  status: 201
  answer: *issue
  result: &numbered {number: 7, state: open, url: u}
- {tool: update_issue, with: {repo: a/b, number: 7.0, state: open}, request: PATCH /repos/a/b/issues/7, body: {state: open},
  answer: *issue, result: *numbered}
- tool: list_labels
  with: {repo: a/b}
  request: GET /repos/a/b/labels
  query: {per_page: "100"}
  answer: &labels [{id: 1, name: bug, description: null, color: f00}]
  result: {items: [{name: bug, description: null}], truncated: false}
- {tool: add_labels, with: {<<: *seven, labels: [bug]}, request: POST /repos/a/b/issues/7/labels, body: {labels: [bug]},
  answer: *labels, result: {labels: [bug]}}
- {tool: remove_label, with: {<<: *seven, label: area/ui x}, request: DELETE /repos/a/b/issues/7/labels/area%2Fui%20x,
  answer: [], result: {labels: []}}
- tool: list_comments
  with: *seven
  request: GET /repos/a/b/issues/7/comments
  query: {per_page: "31"}
  answer: [&comment {id: 3, user: {login: al}, body: B, created_at: c, html_url: u}]
  result: {items: [{id: 3, author: al, body: B, created_at: c}], truncated: false}
- {tool: add_comment, with: {<<: *seven, body: B}, request: POST /repos/a/b/issues/7/comments, body: {body: B},
  status: 201, answer: *comment, result: {id: 3, url: u}}
- tool: list_pull_requests
  with: {repo: a/b, state: all}
  request: GET /repos/a/b/pulls
  query: {state: all, per_page: "31"}
  answer:
    - &pull {number: 7, title: T, body: B, state: closed, merged_at: m, draft: false, mergeable: null, user: {login: al},
      labels: [], head: {ref: fix, sha: abc}, base: {ref: main}, additions: 1, deletions: 2, changed_files: 3,
      updated_at: d, html_url: u}
  result:
    items: [{number: 7, title: T, state: merged, draft: false, author: al, head: fix, base: main, updated_at: d, url: u}]
    truncated: false
- tool: get_pull_request
  with: *seven
  request: GET /repos/a/b/pulls/7
  answer: *pull
  result: {number: 7, title: T, body: B, state: merged, draft: false, mergeable: null, author: al, labels: [], head: fix,
    head_sha: abc, base: main, additions: 1, deletions: 2, changed_files: 3, url: u}
- {tool: get_diff, with: *seven, request: GET /repos/a/b/pulls/7, headers: {Accept: application/vnd.github.diff},
  answer: "diff --git a/x b/x\n", result: "diff --git a/x b/x\n"}
- tool: list_changed_files
  with: *seven
  request: GET /repos/a/b/pulls/7/files
  query: {per_page: "100"}
  answer: [{filename: x, status: added, additions: 1, deletions: 0, patch: "@@"}]
  result: {items: [{path: x, status: added, additions: 1, deletions: 0}], truncated: false}
- {tool: create_pull_request, with: {repo: a/b, title: T, head: fix, base: main}, request: POST /repos/a/b/pulls,
  body: {title: T, head: fix, base: main, draft: false}, status: 201, answer: {<<: *pull, state: open}, result: *numbered}
- tool: review_pull_request
  with: {<<: *seven, body: B, comments: &lines [{path: x, line: 1, body: C}]}
  request: POST /repos/a/b/pulls/7/reviews
  body: {body: B, comments: *lines, event: COMMENT}
  answer: *comment
  result: {id: 3, url: u}
- {tool: get_branch, with: {repo: a/b, branch: f/x}, request: GET /repos/a/b/git/ref/heads/f/x,
  answer: &ref {ref: refs/heads/f/x, object: {type: commit, sha: abc}}, result: &branch {branch: f/x, sha: abc}}
- {tool: create_branch, with: {repo: a/b, branch: f/x, sha: abc}, request: POST /repos/a/b/git/refs,
  body: {ref: refs/heads/f/x, sha: abc}, status: 201, answer: *ref, result: *branch}
- tool: get_file
  with: &x {repo: a/b, path: src/x.json}
  request: GET /repos/a/b/contents/src/x.json
  answer: &file {type: file, encoding: base64, path: src/x.json, size: 6, sha: abc, content: "WyLD\nqSJd\n"}
  result: {path: src/x.json, sha: abc, content: '["é"]'}
- {tool: get_file, with: *x, request: GET /repos/a/b/contents/src/x.json, answer: [*file], fails: use list_directory}
- {tool: get_file, with: *x, request: GET /repos/a/b/contents/src/x.json, answer: {<<: *file, encoding: none, content: ""},
  fails: larger than 1 MB}
- {tool: get_file, with: {repo: a/b, path: ../../c/contents/x}, fails: cannot be a segment}
- {tool: get_repo, with: {repo: a/..}, fails: cannot be a segment}
- {tool: list_directory, with: {repo: a/b, ref: v1}, request: GET /repos/a/b/contents/, query: {ref: v1}, answer: [*file],
  result: {items: [{path: src/x.json, type: file, size: 6}], truncated: false}}
- tool: put_file
  with: {<<: *x, content: '["é"]', message: M, branch: fix}
  request: PUT /repos/a/b/contents/src/x.json
  body: {content: WyLDqSJd, message: M, branch: fix}
  status: 201
  answer: {content: *file, commit: {sha: def, html_url: u}}
  result: {sha: abc, commit: def, url: u}
- {tool: put_file, with: {<<: *x, content: a, message: M, branch: refs/heads/main}, fails: plain name}
- tool: search_code
  with: {repo: A/B, query: main}
  request: GET /search/code
  query: {q: "repo:a/b main", per_page: "100"}
  headers: {Accept: application/vnd.github.text-match+json}
  answer:
    items:
      - {path: x, html_url: u, repository: {full_name: A/b}, text_matches: [{fragment: int main}]}
      - {path: y, html_url: u, repository: {full_name: a/private}}
  result: {items: [{path: x, matches: [int main], url: u}], truncated: false}
- {tool: get_repo, with: {repo: a/b}, request: GET /repos/a/b, status: 404, answer: {message: Not Found}, fails: Not Found}
