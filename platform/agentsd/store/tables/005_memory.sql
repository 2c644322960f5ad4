ALTER TABLE memory ADD COLUMN person VARCHAR;
ALTER TABLE memory ADD COLUMN space VARCHAR;
ALTER TABLE memory ADD COLUMN expires_at DOUBLE;
CREATE TABLE graph (
    agent VARCHAR, person VARCHAR, source VARCHAR, relation VARCHAR, target VARCHAR, type VARCHAR, properties VARCHAR,
    time DOUBLE
);
-- The ids of the turns, among `items`, that have been distilled.
CREATE TABLE distilled (agent VARCHAR, person VARCHAR, id VARCHAR);
