kind: Toolset
name: slack
description: Slack's messages, threads, channels and reactions, as a bot.
http:
  base_url: https://slack.com/api
  auth: {secret: SLACK_BOT_TOKEN}
  vars:
    ping_everyone: false # whether @here, @channel, @everyone and user groups notify
  error: "{{ body.error ~ (', needs ' ~ body.needed if 'needed' in body else '') if not body.ok }}"
  unknown: "{{ body.error in ['fatal_error', 'internal_error'] }}"
  tools:
    send_message:
      description: Send a message to a channel, a thread or a person.
      path: /chat.postMessage
      inputs:
        channel: {type: string, format: alias, description: "A channel's id or #name, or a person's id."}
        text: &text
          type: string
          maxLength: 40000 # Slack would cut a longer one in silence
          description: "Slack's mrkdwn: *bold*, _italic_, <URL|text>, <@USER_ID>. With blocks, the notification."
        blocks: &blocks {type: array, items: {type: object}, maxItems: 50, default: null, description: Block Kit blocks.}
        thread_ts: {type: string, default: null, description: The `ts` of the message to reply to.}
      refuse: &pings >-
        {% set json = inputs.blocks | tojson %}
        {{ 'these blocks would notify a whole channel or group'
        if not vars.ping_everyone and ('"type":"broadcast"' in json or '"type":"usergroup"' in json) }}
      headers: &json {Content-Type: application/json; charset=utf-8}
      body:
        # Slack notifies a crowd for <!…>, and in a block that is not verbatim for a bare @here too.
        text: &quiet_text >-
          {{ inputs.text if vars.ping_everyone
          else inputs.text | replace('<!', '&lt;!') | replace('&lt;!date^', '<!date^') }}
        blocks: &quiet_blocks >-
          {{ inputs.blocks if vars.ping_everyone
          else inputs.blocks | tojson | replace('<!', '&lt;!') | replace('&lt;!date^', '<!date^')
          | replace('"verbatim":false', '"verbatim":true') | replace('"verbatim":null', '"verbatim":true')
          | replace('"type":"mrkdwn"', '"type":"mrkdwn","verbatim":true') | fromjson }}
        unfurl_links: false
        unfurl_media: false
      result: &sent {channel: "{{ body.channel }}", ts: "{{ body.ts }}"}

    update_message:
      description: Replace a message that this bot sent.
      effect: idempotent
      path: /chat.update
      inputs:
        channel: &channel {type: string, pattern: "^[CDG][A-Z0-9]+$", description: "The channel's id, as in C0123ABCD."}
        ts: &ts {type: string, description: The message's `ts`.}
        text: {<<: *text, maxLength: 4000} # Slack refuses a longer edit, with msg_too_long
        blocks: *blocks
      refuse: *pings
      headers: *json
      body: {text: *quiet_text, blocks: *quiet_blocks, parse: none}
      result: *sent

    get_history:
      description: List a channel's messages, newest first.
      path: /conversations.history
      inputs:
        channel: *channel
        oldest: {type: string, default: null, description: "Only after this `ts`, or these seconds since 1970."}
        latest: {type: string, default: null, description: Only before this `ts`.}
      pages: &messages
        by: cursor
        items: "{{ body.messages }}"
        next: &cursor "{{ body.response_metadata.next_cursor | default(none) }}"
        key: "{{ item.ts }}" # each page of a thread starts with its first message again
        size_param: limit
        size: 200
      result: &message
        ts: "{{ item.ts }}"
        user: "{{ item.user | default(item.bot_id | default(none)) }}"
        text: "{{ item.text | default('') }}"
        thread_ts: "{{ item.thread_ts | default(none) }}"
        replies: "{{ item.reply_count | default(0) }}"
        reactions: {each: "{{ item.reactions | default([]) }}", value: "{{ item.name }} {{ item.count }}"}

    get_thread:
      description: List a message and the replies to it, oldest first.
      path: /conversations.replies
      inputs: {channel: *channel, ts: *ts}
      pages: *messages
      result: *message

    list_channels:
      description: List the channels that are not archived, with their ids.
      path: /conversations.list
      inputs:
        private: {type: boolean, default: false, description: Also the private ones that this bot is in.}
      query:
        types: "{{ 'public_channel,private_channel' if inputs.private else 'public_channel' }}"
        exclude_archived: true
      pages: {by: cursor, items: "{{ body.channels }}", next: *cursor, size_param: limit, size: 200, limit: 200}
      result:
        id: "{{ item.id }}"
        name: "{{ item.name }}"
        topic: "{{ item.topic.value | default('') }}"
        private: "{{ item.is_private | default(false) }}"
        joined: "{{ item.is_member | default(false) }}"

    get_user:
      description: Get a person's name from their id.
      path: /users.info
      inputs: {user: string}
      result:
        id: "{{ body.user.id }}"
        name: "{{ body.user.real_name | default(body.user.name, true) }}"
        bot: "{{ body.user.is_bot | default(false) }}"
        timezone: "{{ body.user.tz | default(none) }}"

    add_reaction:
      description: React to a message with an emoji.
      effect: idempotent
      path: /reactions.add
      inputs: &reaction {channel: *channel, ts: *ts, emoji: {type: string, description: "Its name, as in thumbsup."}}
      headers: *json
      body: &reacting {timestamp: "{{ inputs.ts }}", name: "{{ inputs.emoji | trim(':') }}"}
      error: "{{ body.error if not body.ok and body.error != 'already_reacted' }}"
      result: {changed: "{{ body.ok }}"}

    remove_reaction:
      description: Take back this bot's reaction.
      effect: idempotent
      path: /reactions.remove
      inputs: *reaction
      headers: *json
      body: *reacting
      error: "{{ body.error if not body.ok and body.error != 'no_reaction' }}"
      result: {changed: "{{ body.ok }}"}
