kind: Toolset
name: web
description: Searching and reading the web.
web: {}
