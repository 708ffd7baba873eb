WITH taken AS (
    -- In one order, so that two of these can't deadlock.
    DELETE FROM remem_tally
    WHERE slot = ANY (ARRAY(SELECT slot FROM remem_tally ORDER BY slot FOR UPDATE))
    RETURNING *
)
UPDATE remem_profile AS profile
SET (total_events, relevance_alpha, relevance_beta, temporal_alpha, temporal_beta) = (
    SELECT total_events + sum(events),
           profile.relevance_alpha + sum(taken.relevance_alpha),
           profile.relevance_beta + sum(taken.relevance_beta),
           profile.temporal_alpha + sum(taken.temporal_alpha),
           profile.temporal_beta + sum(taken.temporal_beta)
    FROM taken
)
WHERE name = %(global)s AND EXISTS (SELECT FROM taken)
