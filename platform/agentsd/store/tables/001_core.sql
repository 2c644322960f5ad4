CREATE TABLE migrations (number INTEGER);
CREATE TABLE events (
    seq BIGINT, time DOUBLE, root VARCHAR, run VARCHAR, agent VARCHAR, type VARCHAR, place VARCHAR,
    data VARCHAR, payload VARCHAR USING COMPRESSION zstd
);
CREATE TABLE revisions (
    number INTEGER, record VARCHAR, identities VARCHAR USING COMPRESSION zstd, includes VARCHAR,
    content VARCHAR USING COMPRESSION zstd
);
CREATE TABLE projections (name VARCHAR, seq BIGINT);
CREATE TABLE runs (
    id VARCHAR, root VARCHAR, agent VARCHAR, origin VARCHAR, first_seq BIGINT, created_at DOUBLE,
    status VARCHAR, standing VARCHAR, last_seq BIGINT, changed_at DOUBLE
);
CREATE TABLE waits (
    seq BIGINT, time DOUBLE, root VARCHAR, run VARCHAR, agent VARCHAR, place VARCHAR, data VARCHAR,
    payload VARCHAR, due_at DOUBLE, answer VARCHAR
);
CREATE TABLE memory (agent VARCHAR, key VARCHAR, value VARCHAR, time DOUBLE);
CREATE TABLE turns (
    seq BIGINT, agent VARCHAR, thread VARCHAR, person VARCHAR, run VARCHAR, messages VARCHAR USING COMPRESSION zstd
);
CREATE TABLE uses (counter VARCHAR, time DOUBLE, amount DOUBLE, owner VARCHAR);
CREATE TABLE leases (counter VARCHAR, time DOUBLE, ceiling DOUBLE, owner VARCHAR);
CREATE TABLE cache (key VARCHAR, seq BIGINT, expires_at DOUBLE, time DOUBLE, value VARCHAR USING COMPRESSION zstd);
CREATE TABLE stopped (agent VARCHAR);
