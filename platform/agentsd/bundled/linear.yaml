kind: Toolset
name: linear
description: Linear's issues, comments and teams.
http:
  base_url: https://api.linear.app/graphql
  auth: {type: header, secret: LINEAR_API_KEY}
  error: >-
    {{ 'Linear did not make the change' if 'errors' not in body
    and not (body.data | values | first).success | default(true) }}
  tools:
    list_teams:
      description: List the teams, with their keys and ids.
      graphql: |
        query($first: Int, $after: String) {
          teams(first: $first, after: $after) { nodes { id key name } pageInfo { hasNextPage endCursor } }
        }
      pages: {by: graphql, items: "{{ body.data.teams }}", size_param: first, limit: 100}

    get_team:
      description: Get a team's states, labels and members, with the ids that other tools take.
      inputs: {team_id: &team_id {type: string, format: loose-uuid, pattern: "^[0-9A-Fa-f-]{36}$"}}
      graphql: |
        query($team_id: String!) {
          team(id: $team_id) {
            id key name
            states(first: 250) { nodes { id name type } }
            labels(first: 250) { nodes { id name } }
            members(first: 250) { nodes { id name } }
          }
        }
      result:
        id: "{{ body.data.team.id }}"
        key: "{{ body.data.team.key }}"
        name: "{{ body.data.team.name }}"
        states: "{{ body.data.team.states.nodes }}"
        labels: "{{ body.data.team.labels.nodes }}"
        members: "{{ body.data.team.members.nodes }}"

    list_issues:
      description: List a team's issues, the last updated first.
      inputs:
        team: &team {type: string, pattern: "^[A-Z0-9]+$", description: "The team's key, as in ENG."}
        state: {type: string, default: null, description: "Only those in the state of this name, as in Todo."}
        assignee: {type: string, default: null, description: Only those of the person with this email address.}
        since: {type: string, default: null, description: Only those updated after this ISO instant.}
      graphql: |
        query($filter: IssueFilter, $first: Int, $after: String) {
          issues(filter: $filter, orderBy: updatedAt, first: $first, after: $after) {
            nodes { identifier title state { name } assignee { name } priorityLabel updatedAt url }
            pageInfo { hasNextPage endCursor }
          }
        }
      variables:
        filter:
          team: &of_team {key: {eq: "{{ inputs.team }}"}}
          state: "{{ dict(name=dict(eqIgnoreCase=inputs.state)) if inputs.state }}"
          assignee: "{{ dict(email=dict(eqIgnoreCase=inputs.assignee)) if inputs.assignee }}"
          updatedAt: "{{ dict(gt=inputs.since) if inputs.since }}"
      pages: {by: graphql, items: "{{ body.data.issues }}", size_param: first}
      result: &summary
        issue: "{{ item.identifier }}"
        title: "{{ item.title }}"
        state: "{{ item.state.name }}"
        assignee: "{{ item.assignee.name | default(none) }}"
        priority: "{{ item.priorityLabel }}"
        updated_at: "{{ item.updatedAt }}"
        url: "{{ item.url }}"

    search_issues:
      description: Search a team's issues.
      inputs: {team: *team, query: string}
      graphql: |
        query($query: String!, $filter: IssueFilter, $first: Int, $after: String) {
          searchIssues(term: $query, filter: $filter, first: $first, after: $after) {
            nodes { identifier title state { name } assignee { name } priorityLabel updatedAt url }
            pageInfo { hasNextPage endCursor }
          }
        }
      variables: {filter: {team: *of_team}}
      pages: {by: graphql, items: "{{ body.data.searchIssues }}", size_param: first}
      result: *summary

    get_issue:
      description: Get an issue, with its text.
      inputs: {issue: &issue {type: string, pattern: "^[A-Z0-9]+-[1-9][0-9]*$", description: As in ENG-123.}}
      graphql: |
        query($issue: String!) {
          issue(id: $issue) {
            identifier title description state { name } assignee { name } priorityLabel dueDate url
            team { id } labels { nodes { name } }
          }
        }
      result:
        issue: "{{ body.data.issue.identifier }}"
        title: "{{ body.data.issue.title }}"
        description: "{{ body.data.issue.description or '' }}"
        state: "{{ body.data.issue.state.name }}"
        assignee: "{{ body.data.issue.assignee.name | default(none) }}"
        priority: "{{ body.data.issue.priorityLabel }}"
        labels: "{{ body.data.issue.labels.nodes | map(attribute='name') }}"
        due_date: "{{ body.data.issue.dueDate }}"
        team_id: "{{ body.data.issue.team.id }}"
        url: "{{ body.data.issue.url }}"

    create_issue:
      description: Create an issue. list_teams and get_team give the ids.
      inputs:
        team_id: *team_id
        title: string
        description: &markdown {type: string, default: null, description: Markdown.}
        priority: &priority
          {type: integer, minimum: 0, maximum: 4, default: null, description: "0 none, 1 urgent, 2 high, 3 medium, 4 low."}
        state_id: &optional {type: string, default: null}
        assignee_id: *optional
        label_ids: &ids {type: array, items: {type: string}, default: null}
      graphql: |
        mutation($input: IssueCreateInput!) { issueCreate(input: $input) { success issue { identifier url } } }
      variables:
        input:
          teamId: "{{ inputs.team_id }}"
          title: "{{ inputs.title }}"
          description: "{{ inputs.description }}"
          priority: "{{ inputs.priority }}"
          stateId: "{{ inputs.state_id }}"
          assigneeId: "{{ inputs.assignee_id }}"
          labelIds: "{{ inputs.label_ids }}"
      result: {issue: "{{ body.data.issueCreate.issue.identifier }}", url: "{{ body.data.issueCreate.issue.url }}"}

    update_issue:
      description: Change an issue. What is not given stays as it is. get_team gives the ids.
      effect: idempotent
      inputs:
        issue: *issue
        title: *optional
        description: *markdown
        priority: *priority
        state_id: *optional
        assignee_id: *optional
        add_label_ids: *ids
        remove_label_ids: *ids
      graphql: |
        mutation($issue: String!, $input: IssueUpdateInput!) {
          issueUpdate(id: $issue, input: $input) { success issue { identifier url } }
        }
      variables:
        input:
          title: "{{ inputs.title }}"
          description: "{{ inputs.description }}"
          priority: "{{ inputs.priority }}"
          stateId: "{{ inputs.state_id }}"
          assigneeId: "{{ inputs.assignee_id }}"
          addedLabelIds: "{{ inputs.add_label_ids }}"
          removedLabelIds: "{{ inputs.remove_label_ids }}"
      result: {issue: "{{ body.data.issueUpdate.issue.identifier }}", url: "{{ body.data.issueUpdate.issue.url }}"}

    list_comments:
      description: List the comments on an issue.
      inputs: {issue: *issue}
      graphql: |
        query($issue: String!, $first: Int, $after: String) {
          issue(id: $issue) {
            comments(first: $first, after: $after) {
              nodes { id body user { name } createdAt } pageInfo { hasNextPage endCursor }
            }
          }
        }
      pages: {by: graphql, items: "{{ body.data.issue.comments }}", size_param: first}
      result:
        id: "{{ item.id }}"
        author: "{{ item.user.name | default(none) }}"
        body: "{{ item.body }}"
        created_at: "{{ item.createdAt }}"

    add_comment:
      description: Comment on an issue.
      inputs: {issue: *issue, body: {type: string, description: Markdown.}}
      graphql: |
        mutation($issue: String!, $body: String!) {
          commentCreate(input: {issueId: $issue, body: $body}) { success comment { id url } }
        }
      result: {id: "{{ body.data.commentCreate.comment.id }}", url: "{{ body.data.commentCreate.comment.url }}"}
