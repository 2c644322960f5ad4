kind: Toolset
name: postgres
description: The PostgreSQL database that DATABASE_URL names.
postgres:
  secret: DATABASE_URL
