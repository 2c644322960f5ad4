kind: Toolset
name: discord
description: Discord's messages, threads and channels, as a bot.
http:
  base_url: https://discord.com/api/v10
  auth: {type: header, prefix: Bot, secret: DISCORD_BOT_TOKEN}
  headers: {User-Agent: "DiscordBot (agentsd, 1)"}
  vars:
    ping_everyone: false # whether @everyone, @here and roles notify
  tools:
    send_message:
      description: Send a message, with text or embeds, to a channel or a thread.
      path: &messages /channels/{{ inputs.channel }}/messages
      inputs:
        channel: &channel {type: string, pattern: &id "^[1-9][0-9]*$", description: The id of a channel or a thread.}
        content: &content {type: string, maxLength: 2000, default: null, description: Markdown.}
        embeds: &embeds
          type: array
          items: {type: object}
          maxItems: 10
          default: null
          description: "Each as {title, description, url, color, fields: [{name, value, inline}]}. 6,000 characters in all."
        reply_to: {type: string, pattern: *id, default: null, description: The id of a message to reply to.}
      refuse: "{{ 'give `content` or `embeds`' if not (inputs.content or inputs.embeds) }}"
      body:
        allowed_mentions: &mentions {parse: "{{ ['users', 'roles', 'everyone'] if vars.ping_everyone else ['users'] }}"}
        embeds: "{{ inputs.embeds }}"
        flags: "{{ 4 if not inputs.embeds }}" # no previews, for which Discord would fetch each link
        message_reference: "{{ dict(message_id=inputs.reply_to) if inputs.reply_to }}"
      result: &sent {id: "{{ body.id }}", channel: "{{ body.channel_id }}"}

    edit_message:
      description: Change a message that this bot sent.
      method: PATCH
      effect: idempotent
      path: /channels/{{ inputs.channel }}/messages/{{ inputs.message }}
      inputs:
        channel: *channel
        message: &message {type: string, pattern: *id, description: The message's id.}
        content: *content
        embeds: *embeds
      refuse: "{{ 'give `content` or `embeds`' if inputs.content is none and inputs.embeds is none }}"
      body:
        allowed_mentions: *mentions
        embeds: "{{ inputs.embeds }}"
        flags: "{{ (0 if inputs.embeds else 4) if inputs.embeds is not none }}" # 4 would hide its own embeds too
      result: *sent

    get_history:
      description: List the messages of a channel or a thread, newest first.
      path: *messages
      inputs:
        channel: *channel
        before: {type: string, pattern: *id, default: null, description: Only those before the message with this id.}
      pages: {by: cursor, next: "{{ body[-1].id if body }}", param: before, size_param: limit}
      result:
        id: "{{ item.id }}"
        author: "{{ item.author.username }}"
        author_id: "{{ item.author.id }}"
        content: "{{ item.content }}"
        embeds:
          each: "{{ item.embeds | default([]) }}"
          value: {title: "{{ item.title | default(none) }}", description: "{{ item.description | default(none) }}"}
        thread: "{{ item.thread.id | default(none) }}"
        sent_at: "{{ item.timestamp }}"

    create_thread:
      description: Start a public thread, on a message or by itself. Its id then serves as a channel's.
      path: /channels/{{ inputs.channel }}/{{ ('messages/' ~ inputs.message ~ '/threads' if inputs.message else 'threads') | split('/') }}
      inputs:
        channel: *channel
        name: {type: string, minLength: 1, maxLength: 100}
        message: {type: string, pattern: *id, default: null, description: The id of the message to start it on.}
      body: {type: "{{ 11 if not inputs.message }}"}
      result: {id: "{{ body.id }}", name: "{{ body.name }}"}

    list_threads:
      description: List a server's active threads.
      path: /guilds/{{ inputs.guild }}/threads/active
      inputs: &guild {guild: {type: string, pattern: *id, description: The server's id.}}
      pages: {by: none, items: "{{ body.threads }}", limit: 100}
      result: {id: "{{ item.id }}", name: "{{ item.name }}", channel: "{{ item.parent_id }}"}

    list_channels:
      description: List a server's text, announcement, forum and media channels, with their ids.
      path: /guilds/{{ inputs.guild }}/channels
      inputs: *guild
      pages: {by: none, when: "{{ item.type in [0, 5, 15, 16] }}", limit: 200}
      result: {id: "{{ item.id }}", name: "{{ item.name }}", topic: "{{ item.topic | default(none) }}"}

    add_reaction:
      description: React to a message with an emoji.
      method: PUT
      effect: idempotent
      path: /channels/{{ inputs.channel }}/messages/{{ inputs.message }}/reactions/{{ inputs.emoji }}/@me
      inputs:
        channel: *channel
        message: *message
        emoji: {type: string, description: "The emoji itself, or NAME:ID for a server's own."}
      result: {}
