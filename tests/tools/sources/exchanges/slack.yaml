- tool: send_message
  with: {channel: "#ops", text: "<!here> <@U1> <!subteam^S1> <!date^1^{date}|then>", thread_ts: null}
  request: POST /chat.postMessage
  headers: {Content-Type: application/json; charset=utf-8}
  body: {channel: "#ops", text: "&lt;!here> <@U1> &lt;!subteam^S1> <!date^1^{date}|then>", unfurl_links: false,
    unfurl_media: false}
  answer: &sent {ok: true, channel: C1, ts: "1.5"}
  result: {channel: C1, ts: "1.5"}
- tool: update_message
  with:
    channel: C1
    ts: "1.5"
    text: "[1]"
    blocks: [{type: section, text: {type: mrkdwn, text: "@here <!channel>"}, fields: [{type: mrkdwn, text: a, verbatim: false}]}]
  request: POST /chat.update
  body:
    channel: C1
    ts: "1.5"
    text: "[1]"
    parse: none
    blocks:
      - {type: section, text: {type: mrkdwn, text: "@here &lt;!channel>", verbatim: true},
        fields: [{type: mrkdwn, text: a, verbatim: true}]}
  answer: *sent
  result: {channel: C1, ts: "1.5"}
- tool: send_message
  with: {channel: C1, text: a, blocks: [{type: rich_text, elements: [{elements: [{type: broadcast, range: here}]}]}]}
  fails: would notify a whole channel
- tool: send_message
  with: {channel: C1, text: a}
  request: POST /chat.postMessage
  body: &plain {channel: C1, text: a, unfurl_links: false, unfurl_media: false}
  answer: {ok: false, error: missing_scope, needed: "chat:write"}
  fails: "error: slack.send_message failed: missing_scope, needs chat:write"
- {tool: send_message, with: {channel: C1, text: a}, request: POST /chat.postMessage, body: *plain,
  answer: {ok: false, error: fatal_error}, fails: "unknown: slack.send_message failed: fatal_error"}
- tool: get_history
  with: {channel: C1, limit: 1}
  request: GET /conversations.history
  query: {channel: C1, limit: "2"}
  answer:
    ok: true
    messages: [{ts: "2.0", user: U1, text: a, thread_ts: "2.0", reply_count: 1, reactions: [{name: eyes, count: 2}]}, {ts: "1.0"}]
    response_metadata: {next_cursor: abc}
  result: {items: [{ts: "2.0", user: U1, text: a, thread_ts: "2.0", replies: 1, reactions: [eyes 2]}], truncated: true}
- tool: get_thread
  with: {channel: C1, ts: "2.0"}
  request: GET /conversations.replies
  query: {channel: C1, ts: "2.0", limit: "31"}
  answer: {ok: true, messages: [{ts: "2.0", bot_id: B1}], has_more: false}
  result: {items: [{ts: "2.0", user: B1, text: "", thread_ts: null, replies: 0, reactions: []}], truncated: false}
- tool: list_channels
  with: {}
  request: GET /conversations.list
  query: {types: public_channel, exclude_archived: "true", limit: "200"}
  answer: {ok: true, channels: [{id: C1, name: ops, topic: {value: t}, is_private: false, is_member: true}],
    response_metadata: {next_cursor: ""}}
  result: {items: [{id: C1, name: ops, topic: t, private: false, joined: true}], truncated: false}
- {tool: get_user, with: {user: U1}, request: GET /users.info, query: {user: U1},
  answer: {ok: true, user: {id: U1, name: al, real_name: Al, is_bot: false, tz: UTC}},
  result: {id: U1, name: Al, bot: false, timezone: UTC}}
- {tool: add_reaction, with: &eyes {channel: C1, ts: "1.5", emoji: ":eyes:"}, request: POST /reactions.add,
  body: &reaction {channel: C1, timestamp: "1.5", name: eyes}, answer: {ok: false, error: already_reacted},
  result: {changed: false}}
- {tool: remove_reaction, with: *eyes, request: POST /reactions.remove, body: *reaction, answer: {ok: true},
  result: {changed: true}}
