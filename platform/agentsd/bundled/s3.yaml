kind: Toolset
name: s3
description: The bucket that S3_BUCKET names.
s3:
  id_secret: AWS_ACCESS_KEY_ID
  secret: AWS_SECRET_ACCESS_KEY
