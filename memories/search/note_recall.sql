-- All that a recall or a context call writes. A call that teaches nothing names no profile.
WITH recorded AS (
    INSERT INTO remem_recall ({columns})
    SELECT {columns} FROM json_populate_record(NULL::remem_recall, %(record)s::json)
    WHERE set_config('synchronous_commit', %(durability)s, true) IS NOT NULL
), tallied AS (
    -- Every recall on every node would queue for the global profile's one row.
    INSERT INTO remem_tally AS tally
        (slot, events, relevance_alpha, relevance_beta, temporal_alpha, temporal_beta)
    SELECT mod(pg_backend_pid(), %(slots)s::int), 1, %(relevance_alpha)s, %(relevance_beta)s,
           %(temporal_alpha)s, %(temporal_beta)s
    WHERE %(profile)s::text = %(global)s
    ON CONFLICT (slot) DO UPDATE
    SET events = tally.events + 1,
        relevance_alpha = tally.relevance_alpha + excluded.relevance_alpha,
        relevance_beta = tally.relevance_beta + excluded.relevance_beta,
        temporal_alpha = tally.temporal_alpha + excluded.temporal_alpha,
        temporal_beta = tally.temporal_beta + excluded.temporal_beta
    RETURNING %(profile)s::text AS name
), updated AS (
    UPDATE remem_profile
    SET total_events = total_events + 1,
        relevance_alpha = relevance_alpha + %(relevance_alpha)s,
        relevance_beta = relevance_beta + %(relevance_beta)s,
        temporal_alpha = temporal_alpha + %(temporal_alpha)s,
        temporal_beta = temporal_beta + %(temporal_beta)s
    WHERE name = %(profile)s::text AND %(profile)s::text <> %(global)s
    RETURNING name
), profile AS (
    SELECT name FROM updated UNION ALL SELECT name FROM tallied
), noted AS (
    -- A recall can span namespaces, so feedback couldn't tell its profile from the memory alone.
    INSERT INTO remem_last_recall (actor, namespace, profile_id)
    SELECT %(actor)s::text, served, profile.name
    FROM profile, unnest(%(served)s::text[]) AS served
    WHERE EXISTS (SELECT FROM remem_binding WHERE actor = %(actor)s::text) AND NOT EXISTS (
        SELECT FROM remem_last_recall
        WHERE actor = %(actor)s::text AND namespace = served AND profile_id = profile.name
    )
    ORDER BY served
    ON CONFLICT (actor, namespace) DO UPDATE SET profile_id = excluded.profile_id
    RETURNING 1
), best AS (
    INSERT INTO remem_memory_posterior AS posterior (memory_id, profile_id, alpha, beta, recalls)
    SELECT memory.id, profile.name, %(prior_alpha)s::float8 + 1, %(prior_beta)s, 1
    FROM profile, (
        -- Only a hard delete blocks this lock, and then there is nothing left to learn about.
        SELECT id FROM remem_memory WHERE id = %(best)s::uuid FOR KEY SHARE SKIP LOCKED
    ) AS memory
    ON CONFLICT (memory_id, profile_id) DO UPDATE
    SET alpha = posterior.alpha + 1, recalls = posterior.recalls + 1
    RETURNING 1
)
{mark_found}
