- tool: send_message
  with: {channel: "1", content: "@everyone", embeds: [{title: T}], reply_to: "9"}
  request: POST /channels/1/messages
  body: {content: "@everyone", embeds: [{title: T}], allowed_mentions: &quiet {parse: [users]},
    message_reference: {message_id: "9"}}
  answer: &message {id: "10", channel_id: "1", author: {id: "5", username: al}, content: a, embeds: [{title: T}], timestamp: t}
  result: &sent {id: "10", channel: "1"}
- {tool: send_message, with: {channel: "1"}, fails: give `content` or `embeds`}
- {tool: edit_message, with: {channel: "1", message: "10", content: a}, request: PATCH /channels/1/messages/10,
  body: {content: a, allowed_mentions: *quiet}, answer: *message, result: *sent}
- tool: get_history
  with: {channel: "1", before: "11", limit: 1}
  request: GET /channels/1/messages
  query: {before: "11", limit: "2"}
  answer: [*message, {<<: *message, id: "9"}]
  result:
    items: [{id: "10", author: al, author_id: "5", content: a, embeds: [{title: T, description: null}], thread: null, sent_at: t}]
    truncated: true
- {tool: create_thread, with: {channel: "1", name: N}, request: POST /channels/1/threads, body: {name: N, type: 11},
  answer: &thread {id: "2", name: N, type: 11, parent_id: "1"}, result: {id: "2", name: N}}
- {tool: create_thread, with: {channel: "1", name: N, message: "10"}, request: POST /channels/1/messages/10/threads,
  body: {name: N}, answer: *thread, result: {id: "2", name: N}}
- {tool: list_threads, with: {guild: "3"}, request: GET /guilds/3/threads/active, answer: {threads: [*thread], members: []},
  result: {items: [{id: "2", name: N, channel: "1"}], truncated: false}}
- {tool: list_channels, with: {guild: "3"}, request: GET /guilds/3/channels,
  answer: [{id: "1", type: 0, name: ops, topic: null}, {id: "4", type: 2, name: voice}],
  result: {items: [{id: "1", name: ops, topic: null}], truncated: false}}
- {tool: add_reaction, with: {channel: "1", message: "10", emoji: 👍}, status: 204, result: {},
  request: PUT /channels/1/messages/10/reactions/%F0%9F%91%8D/@me}
- {tool: send_message, with: {channel: "1", content: a}, request: POST /channels/1/messages,
  body: {content: a, allowed_mentions: *quiet, flags: 4}, answer: *message, result: *sent}
- {tool: edit_message, with: {channel: "1", message: "10", embeds: [{title: T}]}, request: PATCH /channels/1/messages/10,
  body: {embeds: [{title: T}], allowed_mentions: *quiet, flags: 0}, answer: *message, result: *sent}
- {tool: edit_message, with: {channel: "1", message: "10", embeds: []}, request: PATCH /channels/1/messages/10,
  body: {embeds: [], allowed_mentions: *quiet, flags: 4}, answer: *message, result: *sent}
- {tool: edit_message, with: {channel: "1", message: "10"}, fails: give `content` or `embeds`}
