ALTER TABLE memory ADD COLUMN person VARCHAR;
ALTER TABLE memory ADD COLUMN space VARCHAR;
ALTER TABLE memory ADD COLUMN expires_at DOUBLE;
CREATE TABLE graph (
    agent VARCHAR, person VARCHAR, source VARCHAR, relation VARCHAR, target VARCHAR, type VARCHAR, properties VARCHAR,
    time DOUBLE
);
-- The turns, among `items`, that have been distilled. See `MARK` in distillation.py.
CREATE TABLE distilled (agent VARCHAR, person VARCHAR, mark VARCHAR);
