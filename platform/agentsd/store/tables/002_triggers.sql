-- Every tick of a schedule up to `through` has been dealt with. `revision` is the latest that was seen to have it.
CREATE TABLE places (trigger VARCHAR, schedule VARCHAR, through DOUBLE, revision INTEGER);
CREATE TABLE paused (trigger VARCHAR);
-- The schedules that agents made. `person` is their user.
CREATE TABLE schedules (id VARCHAR, agent VARCHAR, person VARCHAR, expires_at DOUBLE, terms VARCHAR);
-- Hashes of the ids of deliveries and events, each with what came of it.
CREATE TABLE taken (id UHUGEINT, time DOUBLE, outcome VARCHAR);
