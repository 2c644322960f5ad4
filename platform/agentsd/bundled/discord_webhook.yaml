kind: Toolset
name: discord_webhook
description: Messages to one Discord channel, through its webhook. It needs no bot.
http:
  auth: {type: url, secret: DISCORD_WEBHOOK_URL}
  headers: {User-Agent: "DiscordBot (agentsd, 1)"}
  vars:
    ping_everyone: false # whether @everyone, @here and roles notify
  tools:
    send_message:
      description: Send a message, with text or embeds, to the webhook's channel.
      inputs:
        content: {type: string, maxLength: 2000, default: null, description: Markdown.}
        embeds:
          type: array
          items: {type: object}
          maxItems: 10
          default: null
          description: "Each as {title, description, url, color, fields: [{name, value, inline}]}. 6,000 characters in all."
        thread: {type: string, pattern: "^[1-9][0-9]*$", default: null, description: The id of a thread in the channel.}
      refuse: "{{ 'give `content` or `embeds`' if not (inputs.content or inputs.embeds) }}"
      # Without `wait`, Discord reports success for a message that it did not save.
      query: {wait: true, thread_id: "{{ inputs.thread }}"}
      body:
        allowed_mentions: {parse: "{{ ['users', 'roles', 'everyone'] if vars.ping_everyone else ['users'] }}"}
        embeds: "{{ inputs.embeds }}"
        flags: "{{ 4 if not inputs.embeds }}" # no previews, for which Discord would fetch each link
      result: {id: "{{ body.id }}", channel: "{{ body.channel_id }}"}
