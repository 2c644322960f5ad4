kind: Toolset
name: email
description: The mail server that SMTP_URL names.
email:
  secret: SMTP_URL
