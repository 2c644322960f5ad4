-- Runs that ended and calls of models, added up by the hour. `what` is a run's status, or 'model'. `band` is how long
-- the runs worked, on a logarithmic scale.
CREATE TABLE activity (
    hour INTEGER, agent VARCHAR, what VARCHAR, model VARCHAR, band SMALLINT,
    count BIGINT, tokens BIGINT, usd DOUBLE, unpriced BIGINT
);
