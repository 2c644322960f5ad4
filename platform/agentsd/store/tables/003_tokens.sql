CREATE TABLE tokens (
    name VARCHAR, hash VARCHAR, scopes VARCHAR, created_at DOUBLE, created_by VARCHAR, expires_at DOUBLE,
    revoked_at DOUBLE
);
