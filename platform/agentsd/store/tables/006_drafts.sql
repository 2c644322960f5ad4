CREATE TABLE drafts (thread VARCHAR, path VARCHAR, content VARCHAR, replaces VARCHAR);
CREATE TABLE checkouts (thread VARCHAR, time DOUBLE, upload VARCHAR USING COMPRESSION zstd);
