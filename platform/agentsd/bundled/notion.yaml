kind: Toolset
name: notion
description: Notion's pages, blocks and databases.
http:
  base_url: https://api.notion.com/v1
  auth: {secret: NOTION_TOKEN}
  headers: {Notion-Version: "2026-03-11"}
  tools:
    search:
      description: Find pages and databases' data sources by title.
      method: POST
      effect: read
      path: /search
      inputs:
        query: {type: string, default: ""}
        type: {type: string, enum: [page, data_source], default: null}
      body: {filter: "{{ dict(property='object', value=inputs.type) if inputs.type }}"}
      pages: &pages
        by: cursor
        items: "{{ body.results }}"
        next: "{{ body.next_cursor if body.has_more }}"
        partial: "{{ body.request_status.type | default('') == 'incomplete' }}"
        param: start_cursor
        size_param: page_size
      result:
        id: "{{ item.id }}"
        type: "{{ item.object }}"
        title: >-
          {{ (item.title if 'title' in item else item.properties | default(dict()) | values
          | selectattr('type', 'eq', 'title') | map(attribute='title') | select | flatten) | join(attribute='plain_text') }}
        edited_at: "{{ item.last_edited_time | default(none) }}"
        url: "{{ item.url | default(none) }}"

    get_page:
      description: Get a page's properties. For its content, use read_page.
      path: &page /pages/{{ inputs.page }}
      inputs:
        page: &id {type: string, format: loose-uuid, pattern: "^[0-9A-Fa-f]{8}(-?[0-9A-Fa-f]{4}){4}[0-9A-Fa-f]{8}$"}
      result:
        id: "{{ body.id }}"
        properties:
          each: "{{ body.properties }}"
          value: &plain_value >-
            {{ item[item.type] | join(attribute='plain_text') if item.type in ['title', 'rich_text']
            else item[item.type].name | default(none) if item.type in ['select', 'status']
            else item.multi_select | map(attribute='name') if item.type == 'multi_select'
            else dict(first=item.relation | map(attribute='id'), truncated=true) if item.has_more | default(false)
            else item[item.type] | map(attribute='id') if item.type in ['relation', 'people']
            else item.formula[item.formula.type] if item.type == 'formula'
            else item[item.type] | default(none) }}
        in_trash: "{{ body.in_trash }}"
        edited_at: "{{ body.last_edited_time }}"
        url: "{{ body.url }}"

    read_page:
      description: Read a page's content as Markdown.
      path: &markdown /pages/{{ inputs.page }}/markdown
      inputs: {page: *id}
      result: {markdown: "{{ body.markdown }}", truncated: "{{ body.truncated }}"}

    create_page:
      description: Create a page within another.
      path: /pages
      inputs:
        page: {<<: *id, description: The page to put it in.}
        title: {type: string, maxLength: 2000}
        markdown: &content {type: string, default: null, description: Its content.}
      body:
        parent: {page_id: "{{ inputs.page }}"}
        properties: {title: {title: [{text: {content: "{{ inputs.title }}"}}]}}
      result: &made {id: "{{ body.id }}", url: "{{ body.url | default(none) }}"}

    update_page:
      description: Change the properties of a page, or of a database's row.
      method: PATCH
      effect: idempotent
      path: *page
      inputs:
        page: *id
        properties: &properties
          type: object
          description: >-
            By name, in Notion's form, as in {"Name": {"title": [{"text": {"content": "Plan"}}]},
            "Status": {"status": {"name": "Done"}}, "Due": {"date": {"start": "2030-01-31"}}}
      result: *made

    append_text:
      description: Add Markdown to the end of a page.
      method: PATCH
      path: *markdown
      inputs: {page: *id, markdown: string}
      body: {type: insert_content, insert_content: {content: "{{ inputs.markdown }}", position: {type: end}}}
      result: {id: "{{ body.id }}"}

    replace_text:
      description: Replace a passage of a page.
      method: PATCH
      path: *markdown
      inputs:
        page: *id
        old: {type: string, minLength: 1, description: "Markdown that occurs once, exactly as read_page gives it."}
        new: string
      body:
        type: update_content
        update_content: {content_updates: [{old_str: "{{ inputs.old }}", new_str: "{{ inputs.new }}"}]}
      result: {id: "{{ body.id }}"}

    list_blocks:
      description: List the blocks directly within a page or a block.
      path: &children /blocks/{{ inputs.block }}/children
      inputs: {block: &block {<<: *id, description: The id of a page or a block.}}
      pages: {<<: *pages, limit: 100}
      result:
        id: "{{ item.id }}"
        type: "{{ item.type | default(none) }}" # Notion may give only the id
        text: >-
          {{ item[item.type].title | default(item[item.type].rich_text | default([]) | join(attribute='plain_text'))
          if 'type' in item else '' }}
        has_children: "{{ item.has_children | default(false) }}"

    append_blocks:
      description: Add blocks, in Notion's form, to the end of a page or a block.
      method: PATCH
      path: *children
      inputs: {block: *block, children: {type: array, items: {type: object}, minItems: 1, maxItems: 100}}
      result: {ids: "{{ body.results | map(attribute='id') }}"}

    get_database:
      description: Get a database's data sources, which hold its rows.
      path: /databases/{{ inputs.database }}
      inputs: {database: *id}
      result:
        id: "{{ body.id }}"
        title: &title "{{ body.title | join(attribute='plain_text') }}"
        data_sources: {each: "{{ body.data_sources }}", value: {id: "{{ item.id }}", name: "{{ item.name }}"}}

    get_data_source:
      description: Get the columns of a database's data source, with their types and choices.
      path: /data_sources/{{ inputs.data_source }}
      inputs: {data_source: *id}
      result:
        id: "{{ body.id }}"
        title: *title
        properties:
          each: "{{ body.properties }}"
          value: {type: "{{ item.type }}", options: "{{ item[item.type].options | default([]) | map(attribute='name') }}"}

    query_data_source:
      description: List the rows of a database's data source.
      method: POST
      effect: read
      path: /data_sources/{{ inputs.data_source }}/query
      inputs:
        data_source: *id
        filter: {type: object, default: null, description: 'As in {"property": "Status", "status": {"equals": "Done"}}'}
        sorts: {type: array, items: {type: object}, default: null, description: 'Each as {"property", "direction"}.'}
      pages: *pages
      result:
        id: "{{ item.id }}"
        properties: {each: "{{ item.properties if item.object == 'page' and 'properties' in item else dict() }}", value: *plain_value}
        url: "{{ item.url | default(none) }}" # Notion may give only the id

    create_row:
      description: Add a row, which is a page, to a database's data source.
      path: /pages
      inputs: {data_source: *id, properties: *properties, markdown: *content}
      body: {parent: {data_source_id: "{{ inputs.data_source }}"}}
      result: *made
