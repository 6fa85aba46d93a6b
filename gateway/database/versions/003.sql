-- Boards by region, and tickets in several queues. filler/from_version_2.py finds the regions.

-- The new name also stops a filler of version 2, which would pass over what these tables need.
ALTER TABLE progress RENAME COLUMN batch_number TO last_batch;

-- The lobby's region. NULL if it has none, or was aborted.
ALTER TABLE seatings ADD COLUMN played_in {text};

-- Where the player last played. With a rank, `place` is minus its points, and ratings break ties.
ALTER TABLE ratings ADD COLUMN region {text};
CREATE INDEX ratings_by_region ON ratings (ladder, region, place, player)
    WHERE place IS NOT NULL AND region IS NOT NULL;

-- How many hold each whole point of `place`, so that a position is a short sum. The empty region
-- is the whole ladder.
CREATE TABLE board_points (
    ladder {text},
    region {text},
    point BIGINT,
    players BIGINT NOT NULL,
    PRIMARY KEY (ladder, region, point)
);
INSERT INTO board_points SELECT ladder, '', point, players FROM places WHERE players <> 0;
DROP TABLE places;

-- Of a ticket with `queues`, as JSON: those that it searches, each with its cause if it expires,
-- and its rating in each that it named. `queue` is the first, and then the one that seated it.
ALTER TABLE tickets ADD COLUMN queues {text};
ALTER TABLE tickets ADD COLUMN queue_ratings {text};
CREATE INDEX tickets_in_several ON tickets (id) WHERE queue_ratings IS NOT NULL;

-- The queues beyond its own `queue` in which a ticket waits, or has expired.
CREATE TABLE other_queues (
    ticket BIGINT NOT NULL,
    in_pool {text} NOT NULL,
    in_queue {text} NOT NULL,
    has_expired INTEGER NOT NULL,
    listed_at DOUBLE PRECISION NOT NULL, -- the start of its wait, or its expiry
    rating_there DOUBLE PRECISION,
    code_there {text},
    PRIMARY KEY (ticket, in_queue)
);
CREATE INDEX other_queues_by_name ON other_queues (in_pool, in_queue, has_expired, listed_at);
