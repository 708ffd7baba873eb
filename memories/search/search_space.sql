-- All that a search must know afresh: whether its namespaces have changed, and what can change
-- without a change of theirs (the time, feedback, the caller's profile).
SELECT spaces.*,
       profile.name,
       (SELECT ARRAY[relevance_alpha, relevance_beta, salience_alpha, salience_beta]
        FROM remem_namespace_posterior
        WHERE namespace_id = (SELECT id FROM remem_namespace WHERE name = %(first)s)
          AND profile_id = profile.name),
       EXISTS (SELECT FROM remem_model WHERE id = %(model)s AND filling),
       ARRAY(
           SELECT lapsed.seq
           FROM unnest(%(names)s::text[]) AS space (name),
           LATERAL (
               -- Without a lower bound, the planner expects a third of all rows to have lapsed.
               SELECT seq FROM remem_memory
               WHERE namespace = space.name AND expires_at > '-infinity' AND {lapsed}
           ) AS lapsed
       )
FROM (
    SELECT array_agg(ARRAY[id, stamp, entries, terms]),
           max((SELECT id FROM remem_namespace WHERE name = %(bound_to)s)),
           bool_or((SELECT max(judged_at) FROM remem_question WHERE namespace = name) IS NOT NULL),
           bool_or((
               SELECT max(profile_id) FROM remem_namespace_posterior WHERE namespace_id = space.id
           ) IS NOT NULL)
    FROM remem_namespace AS space
    WHERE name = ANY (%(names)s::text[]) AND entries > 0
) AS spaces,
coalesce(
    (SELECT name FROM remem_profile WHERE name = %(configured)s::text),
    (SELECT profile_id FROM remem_binding
     WHERE actor = %(actor)s AND namespace = %(binding)s AND consumer = 'recall'),
    %(global)s
) AS profile (name)
