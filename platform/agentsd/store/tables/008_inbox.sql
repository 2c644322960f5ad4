-- The latest events, a JSON list of rows for each commit, until they are moved to `events` (see store/journal.py).
-- A crash leaves some here, so a migration that changes events must move them first.
CREATE TABLE inbox (batch VARCHAR USING COMPRESSION uncompressed);
