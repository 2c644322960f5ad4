# `body` holds a request's GraphQL variables.
- tool: list_teams
  with: {}
  request: &post POST /
  body: {first: 100}
  answer: {data: {teams: {nodes: [&team {id: t, key: ENG, name: E}], pageInfo: &end {hasNextPage: false, endCursor: z}}}}
  result: {items: [*team], truncated: false}
- tool: get_team
  with: {team_id: &id 01234567-89ab-cdef-0123-456789abcdef}
  request: *post
  body: {team_id: *id}
  answer: {data: {team: {<<: *team, states: {nodes: [{id: s, name: Todo, type: unstarted}]}, labels: {nodes: []},
    members: {nodes: [{id: m, name: Al}]}}}}
  result: {<<: *team, states: [{id: s, name: Todo, type: unstarted}], labels: [], members: [{id: m, name: Al}]}
- tool: list_issues
  with: {team: ENG, state: todo}
  request: *post
  body: {first: 31, filter: {team: {key: {eq: ENG}}, state: {name: {eqIgnoreCase: todo}}}}
  answer:
    data:
      issues: &found
        nodes:
          - &issue {identifier: ENG-1, title: T, description: null, state: {name: Todo}, assignee: null, priorityLabel: High,
            dueDate: null, updatedAt: d, url: u, team: {id: t}, labels: {nodes: [{name: Bug}]}}
        pageInfo: *end
  result: &issues
    items: [{issue: ENG-1, title: T, state: Todo, assignee: null, priority: High, updated_at: d, url: u}]
    truncated: false
- {tool: search_issues, with: {team: ENG, query: '") { id }'}, request: *post, answer: {data: {searchIssues: *found}},
  body: {query: '") { id }', first: 31, filter: {team: {key: {eq: ENG}}}}, result: *issues}
- tool: get_issue
  with: &one {issue: ENG-1}
  request: *post
  body: *one
  answer: {data: {issue: *issue}}
  result: {issue: ENG-1, title: T, description: "", state: Todo, assignee: null, priority: High, labels: [Bug],
    due_date: null, team_id: t, url: u}
- {tool: get_issue, with: *one, request: *post, body: *one, answer: {data: null, errors: [{message: Entity not found}]},
  fails: Entity not found}
- {tool: get_issue, with: *one, request: *post, body: *one, status: 400, answer: {errors: [{extensions: {code: INPUT_ERROR}}]},
  fails: "^error: .*INPUT_ERROR"}
- {tool: create_issue, with: {team_id: *id, title: T, priority: 0}, request: *post,
  body: {input: {teamId: *id, title: T, priority: 0}}, answer: {data: {issueCreate: &made {success: true, issue: *issue}}},
  result: {issue: ENG-1, url: u}}
- {tool: update_issue, with: {issue: ENG-1, add_label_ids: [l]}, request: *post, body: {issue: ENG-1, input: {addedLabelIds: [l]}},
  answer: {data: {issueUpdate: *made}}, result: {issue: ENG-1, url: u}}
- {tool: list_comments, with: *one, request: *post, body: {issue: ENG-1, first: 31},
  answer: {data: {issue: {comments: {nodes: [{id: c, body: B, user: null, createdAt: d}], pageInfo: *end}}}},
  result: {items: [{id: c, author: null, body: B, created_at: d}], truncated: false}}
- {tool: add_comment, with: &comment {issue: ENG-1, body: B}, request: *post, body: *comment,
  answer: {data: {commentCreate: {success: true, comment: {id: c, url: u}}}}, result: {id: c, url: u}}
- {tool: add_comment, with: *comment, request: *post, body: *comment, answer: {data: {commentCreate: {success: false}}},
  fails: did not make the change}
