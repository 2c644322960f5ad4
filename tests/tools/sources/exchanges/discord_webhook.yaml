- tool: send_message
  with: {content: "@here", thread: "2"}
  request: POST /webhooks/1/marker-token-of-the-hook
  query: {wait: "true", thread_id: "2"}
  body: {content: "@here", allowed_mentions: {parse: [users]}}
  answer: {id: "10", channel_id: "2", webhook_id: "1"}
  result: {id: "10", channel: "2"}
