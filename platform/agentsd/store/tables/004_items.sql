-- The texts that can be searched. These tables are the record: the events that wrote them are removed in time.
--
-- A user's rows are those with their name in `person`, in both tables. All of `key`, `thread`, `speaker`, `text`,
-- `meta` and `vector` is their text or derived from it. The same text is in the payloads of the events
-- memory.remembered and thread.said, and those and memory.forgotten have the name under `user` in their data.
--
-- `serial` is the `seq` of the event that wrote the row, times 65,536, plus its place in that event. So add items by
-- recording events. Rows may be deleted in any way: an index compares itself with the table before each search.
CREATE TABLE items (
    serial BIGINT, id VARCHAR, agent VARCHAR, person VARCHAR, kind VARCHAR, key VARCHAR, thread VARCHAR,
    speaker VARCHAR, time DOUBLE, text VARCHAR, meta VARCHAR, sources VARCHAR
);
-- Derived from `items`, and made again if missing: little-endian 16-bit floats.
CREATE TABLE vectors (serial BIGINT, agent VARCHAR, person VARCHAR, model VARCHAR, dimensions INTEGER, vector BLOB);

-- A Knowledge's documents belong to no user. Their segments are the items of the agent 'Knowledge/NAME'.
-- `metadata` is what was `given` through the API, if it came that way, with the manifest's and the front matter.
CREATE TABLE documents (
    knowledge VARCHAR, path VARCHAR, digest VARCHAR, version VARCHAR, given VARCHAR, metadata VARCHAR, error VARCHAR,
    time DOUBLE
);
-- The bytes of documents. Those that a revision names have no `knowledge`, and are kept as long as revisions are.
CREATE TABLE contents (digest VARCHAR, knowledge VARCHAR, content BLOB);
-- The revision whose documents each Knowledge has in full.
CREATE TABLE knowledge (name VARCHAR, revision INTEGER);
