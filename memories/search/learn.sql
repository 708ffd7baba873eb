WITH tallied AS (
    INSERT INTO remem_tally AS tally
        (slot, events, relevance_alpha, relevance_beta, temporal_alpha, temporal_beta)
    SELECT mod(pg_backend_pid(), %(slots)s::int), %(events)s, %(relevance_alpha)s,
           %(relevance_beta)s, %(temporal_alpha)s, %(temporal_beta)s
    WHERE %(tally)s AND (SELECT set_config('synchronous_commit', %(durability)s, true)) IS NOT NULL
    ON CONFLICT (slot) DO UPDATE
    SET events = tally.events + excluded.events,
        relevance_alpha = tally.relevance_alpha + excluded.relevance_alpha,
        relevance_beta = tally.relevance_beta + excluded.relevance_beta,
        temporal_alpha = tally.temporal_alpha + excluded.temporal_alpha,
        temporal_beta = tally.temporal_beta + excluded.temporal_beta
    RETURNING %(profile)s::text AS name
), updated AS (
    UPDATE remem_profile
    SET total_events = total_events + %(events)s,
        relevance_alpha = relevance_alpha + %(relevance_alpha)s,
        relevance_beta = relevance_beta + %(relevance_beta)s,
        salience_alpha = salience_alpha + %(salience_alpha)s,
        salience_beta = salience_beta + %(salience_beta)s,
        temporal_alpha = temporal_alpha + %(temporal_alpha)s,
        temporal_beta = temporal_beta + %(temporal_beta)s
    WHERE name = %(profile)s AND NOT %(tally)s
      AND (SELECT set_config('synchronous_commit', %(durability)s, true)) IS NOT NULL
    RETURNING name
), profile AS (
    SELECT name FROM updated UNION ALL SELECT name FROM tallied
), noted AS (
    -- A recall can span namespaces, so feedback couldn't tell its profile from the memory alone.
    INSERT INTO remem_last_recall (actor, namespace, profile_id)
    SELECT %(actor)s::text, served, profile.name
    FROM profile, unnest(%(namespaces)s::text[]) AS served
    WHERE EXISTS (SELECT FROM remem_binding WHERE actor = %(actor)s::text) AND NOT EXISTS (
        SELECT FROM remem_last_recall
        WHERE actor = %(actor)s::text AND namespace = served AND profile_id = profile.name
    )
    ORDER BY served
    ON CONFLICT (actor, namespace) DO UPDATE SET profile_id = excluded.profile_id
), memory AS (
    -- Only a hard delete blocks this lock, and then there is nothing left to learn about.
    SELECT id FROM remem_memory WHERE id = %(memory)s::uuid FOR KEY SHARE SKIP LOCKED
)
INSERT INTO remem_memory_posterior AS posterior (memory_id, profile_id, alpha, beta, recalls)
SELECT memory.id, profile.name, %(prior_alpha)s + %(memory_alpha)s,
       %(prior_beta)s + %(memory_beta)s, %(recalls)s
FROM profile, memory
ON CONFLICT (memory_id, profile_id) DO UPDATE
SET alpha = posterior.alpha + %(memory_alpha)s,
    beta = posterior.beta + %(memory_beta)s,
    recalls = posterior.recalls + %(recalls)s
