-- Outcomes, matches by their ids, and one id through aborts. filler/from_version_1.py moves the rows.

-- The new name also stops a filler of version 1, which would pass over what these tables need.
ALTER TABLE progress RENAME COLUMN batch TO batch_number;
ALTER TABLE progress ADD COLUMN last_outcome BIGINT NOT NULL DEFAULT 0;
ALTER TABLE progress ADD COLUMN last_lobby BIGINT NOT NULL DEFAULT 0;
-- 1 from an erasure until what it deleted is off the disk.
ALTER TABLE progress ADD COLUMN must_purge INTEGER NOT NULL DEFAULT 0;
UPDATE progress SET must_purge = 1 WHERE EXISTS (SELECT 1 FROM erased);

ALTER TABLE tickets ADD COLUMN code {text};
-- Of a ticket that took another's place after an abort: the id that their sender chose.
ALTER TABLE tickets ADD COLUMN first_id {text};
ALTER TABLE tickets ADD COLUMN held_by {text};
ALTER TABLE tickets ADD COLUMN held_reason {text};
ALTER TABLE tickets ADD COLUMN held_until DOUBLE PRECISION;
CREATE INDEX tickets_by_first_id ON tickets (first_id) WHERE first_id IS NOT NULL;

-- After an abort, `ticket_id` goes on as the row `ticket`, from its status `event_id`.
CREATE TABLE stand_ins (
    ticket_id {text} NOT NULL,
    pool {text} NOT NULL,
    lobby_id {text}, -- Set if it did not return. Then `ticket_id` is the id that its sender chose.
    ticket BIGINT NOT NULL,
    event_id BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL
);
CREATE INDEX stand_ins_by_name ON stand_ins (ticket_id, pool);
CREATE INDEX stand_ins_by_time ON stand_ins (at);

-- A new lobby's place in the stream of lobbies. It rises in the order of commits here.
ALTER TABLE seatings ADD COLUMN event_id BIGINT;
CREATE INDEX seatings_by_event ON seatings (event_id) WHERE event_id IS NOT NULL;

CREATE TABLE outcomes (
    id BIGINT PRIMARY KEY,
    command {text} NOT NULL,
    command_id {text} NOT NULL,
    lobby_id {text},
    match_id {text},
    at DOUBLE PRECISION NOT NULL,
    body {text} NOT NULL
);
CREATE INDEX outcomes_by_command ON outcomes (command_id);
CREATE INDEX outcomes_by_lobby ON outcomes (lobby_id) WHERE lobby_id IS NOT NULL;
CREATE INDEX outcomes_by_match ON outcomes (match_id) WHERE match_id IS NOT NULL;
CREATE INDEX outcomes_by_time ON outcomes (command, at);

-- As they were sent. Only an outcome says whether one counted.
CREATE TABLE results (
    match_id {text} NOT NULL,
    ladder {text} NOT NULL,
    lobby_id {text},
    at DOUBLE PRECISION NOT NULL,
    event_id BIGINT NOT NULL,
    body {text} NOT NULL
);
CREATE INDEX results_by_match ON results (match_id);
CREATE INDEX results_by_lobby ON results (lobby_id) WHERE lobby_id IS NOT NULL;
CREATE INDEX results_by_time ON results (at);

-- A mention that is not the player's own, such as being at fault, is there for erasures alone.
ALTER TABLE mentions ADD COLUMN match_id {text};
ALTER TABLE mentions ADD COLUMN is_theirs INTEGER NOT NULL DEFAULT 1;
DELETE FROM mentions WHERE player IN (SELECT digest FROM erased);

-- Free text in a ticket's statuses or a lobby's outcomes. It could name any player.
CREATE TABLE remarks (
    words {text} NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    ticket BIGINT,
    lobby_id {text}
);
CREATE INDEX remarks_by_time ON remarks (at);

-- Rating history, while the tables are filled anew after missed erasures.
CREATE TABLE set_aside (
    player {text} NOT NULL,
    ladder {text} NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    event_id BIGINT NOT NULL,
    match_id {text},
    body {text} NOT NULL
);
CREATE INDEX set_aside_by_player ON set_aside (player);

-- `about` is JSON. The last three may name a player, and an erasure searches them.
ALTER TABLE actions ADD COLUMN about {text};
ALTER TABLE actions ADD COLUMN player {text};
ALTER TABLE actions ADD COLUMN why {text};
ALTER TABLE actions ADD COLUMN cause {text};
CREATE INDEX actions_by_kind ON actions (action, at);
CREATE INDEX actions_with_player ON actions (player) WHERE player IS NOT NULL;
CREATE INDEX actions_with_why ON actions (why) WHERE why IS NOT NULL;
CREATE INDEX actions_with_cause ON actions (cause) WHERE cause IS NOT NULL;
