- tool: send_message
  with: {content: "@here", thread: "2"}
  request: POST /webhooks/1/marker-token-of-the-hook
  query: {wait: "true", thread_id: "2"}
  body: {content: "@here", allowed_mentions: {parse: [users]}, flags: 4}
  answer: {id: "10", channel_id: "2", webhook_id: "1"}
  result: {id: "10", channel: "2"}
- {tool: send_message, with: {embeds: [{title: T}]}, request: POST /webhooks/1/marker-token-of-the-hook, query: {wait: "true"},
  body: {embeds: [{title: T}], allowed_mentions: {parse: [users]}}, answer: {id: "1", channel_id: "2"}, result: {id: "1", channel: "2"}}
