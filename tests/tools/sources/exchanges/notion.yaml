- tool: search
  with: {query: plan}
  request: POST /search
  body: {query: plan, page_size: 31}
  answer:
    results:
      - &page
        object: page
        id: p
        in_trash: false
        last_edited_time: t
        url: u
        properties:
          Name: {id: title, type: title, title: &text [{plain_text: "Pl"}, {plain_text: an}]}
          Stage: {type: select, select: null}
          Status: {type: status, status: {id: s, name: Done}}
          Tags: {type: multi_select, multi_select: [{name: a}]}
          Owner: {type: people, people: [{object: user, id: o}]}
          Total: {type: formula, formula: {type: number, number: 2}}
          Due: {type: date, date: {start: "2030-01-31"}}
      - &source {object: data_source, id: s, title: *text, url: u, last_edited_time: t,
        properties: {Name: {type: title, title: {}}, Stage: {type: select, select: {options: [{name: New}]}}}}
    has_more: false
    next_cursor: null
  result:
    items: [{id: p, type: page, title: Plan, edited_at: t, url: u}, {id: s, type: data_source, title: Plan, edited_at: t, url: u}]
    truncated: false
- tool: get_page
  with: {page: 0123456789ABCDEF0123456789abcdef}
  request: GET /pages/01234567-89ab-cdef-0123-456789abcdef
  answer: *page
  result:
    id: p
    properties: &values {Name: Plan, Stage: null, Status: Done, Tags: [a], Owner: [o], Total: 2, Due: {start: "2030-01-31"}}
    in_trash: false
    edited_at: t
    url: u
- tool: read_page
  with: {page: &id 01234567-89ab-cdef-0123-456789abcdef}
  request: GET /pages/01234567-89ab-cdef-0123-456789abcdef/markdown
  answer: &markdown {object: page_markdown, id: p, markdown: "# A", truncated: false, unknown_block_ids: []}
  result: {markdown: "# A", truncated: false}
- {tool: create_page, with: {page: *id, title: T, markdown: M}, request: POST /pages, answer: *page, result: &made {id: p, url: u},
  body: {parent: {page_id: *id}, properties: {title: {title: [{text: {content: T}}]}}, markdown: M}}
- {tool: update_page, with: {page: *id, properties: &cleared {Due: {date: null}}}, body: {properties: *cleared},
  request: PATCH /pages/01234567-89ab-cdef-0123-456789abcdef, answer: *page, result: *made}
- {tool: append_text, with: {page: *id, markdown: M}, request: PATCH /pages/01234567-89ab-cdef-0123-456789abcdef/markdown,
  body: {type: insert_content, insert_content: {content: M, position: {type: end}}}, answer: *markdown, result: {id: p}}
- {tool: replace_text, with: {page: *id, old: A, new: B}, request: PATCH /pages/01234567-89ab-cdef-0123-456789abcdef/markdown,
  body: {type: update_content, update_content: {content_updates: [{old_str: A, new_str: B}]}}, answer: *markdown,
  result: {id: p}}
- tool: list_blocks
  with: {block: *id}
  request: GET /blocks/01234567-89ab-cdef-0123-456789abcdef/children
  query: {page_size: "100"}
  answer: &blocks
    results:
      - {id: a, type: paragraph, paragraph: {rich_text: *text}, has_children: false}
      - {id: b, type: child_page, child_page: {title: T}, has_children: true}
      - {id: c, type: divider, divider: {}, has_children: false}
    has_more: false
    next_cursor: null
  result:
    items:
      - {id: a, type: paragraph, text: Plan, has_children: false}
      - {id: b, type: child_page, text: T, has_children: true}
      - {id: c, type: divider, text: "", has_children: false}
    truncated: false
- {tool: append_blocks, with: {block: *id, children: [{divider: {}}]}, body: {children: [{divider: {}}]},
  request: PATCH /blocks/01234567-89ab-cdef-0123-456789abcdef/children, answer: *blocks, result: {ids: [a, b, c]}}
- {tool: get_database, with: {database: *id}, request: GET /databases/01234567-89ab-cdef-0123-456789abcdef,
  answer: {id: d, title: *text, data_sources: [{id: s, name: N}]}, result: {id: d, title: Plan, data_sources: [{id: s, name: N}]}}
- {tool: get_data_source, with: {data_source: *id}, request: GET /data_sources/01234567-89ab-cdef-0123-456789abcdef,
  answer: *source,
  result: {id: s, title: Plan, properties: {Name: {type: title, options: []}, Stage: {type: select, options: [New]}}}}
- tool: query_data_source
  with: {data_source: *id, filter: &filter {property: Status, status: {equals: Done}}}
  request: POST /data_sources/01234567-89ab-cdef-0123-456789abcdef/query
  body: {filter: *filter, page_size: 31}
  answer: {results: [*page], has_more: false, next_cursor: null}
  result: {items: [{id: p, properties: *values, url: u}], truncated: false}
- {tool: create_row, with: {data_source: *id, properties: *cleared}, request: POST /pages,
  body: {parent: {data_source_id: *id}, properties: *cleared}, answer: *page, result: *made}
- tool: list_blocks
  with: {block: *id}
  request: GET /blocks/01234567-89ab-cdef-0123-456789abcdef/children
  query: {page_size: "100"}
  answer: {results: [{object: block, id: a}], has_more: false}
  result: {items: [{id: a, type: null, text: "", has_children: false}], truncated: false}
- tool: query_data_source
  with: {data_source: *id}
  request: POST /data_sources/01234567-89ab-cdef-0123-456789abcdef/query
  body: {page_size: 31}
  answer: &partial
    results: [{object: page, id: a}, {object: data_source, id: b, properties: {Name: {type: title, title: {}}}}]
    has_more: false
  result: {items: [{id: a, properties: {}, url: null}, {id: b, properties: {}, url: null}], truncated: false}
- tool: search
  with: {}
  request: POST /search
  body: {query: "", page_size: 31}
  answer: *partial
  result:
    items:
      - {id: a, type: page, title: "", edited_at: null, url: null}
      - {id: b, type: data_source, title: "", edited_at: null, url: null}
    truncated: false
