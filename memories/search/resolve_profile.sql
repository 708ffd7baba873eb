SELECT name, total_events + coalesce(tally.events, 0)::bigint AS total_events,
       own.relevance_alpha + coalesce(tally.relevance_alpha, 0) AS relevance_alpha,
       own.relevance_beta + coalesce(tally.relevance_beta, 0) AS relevance_beta,
       salience_alpha, salience_beta,
       own.temporal_alpha + coalesce(tally.temporal_alpha, 0) AS temporal_alpha,
       own.temporal_beta + coalesce(tally.temporal_beta, 0) AS temporal_beta
FROM remem_profile AS own
LEFT JOIN (
    SELECT sum(events) AS events,
           sum(relevance_alpha) AS relevance_alpha, sum(relevance_beta) AS relevance_beta,
           sum(temporal_alpha) AS temporal_alpha, sum(temporal_beta) AS temporal_beta
    FROM remem_tally WHERE slot >= 0
) AS tally ON name = %(global)s
WHERE name = coalesce(
    (SELECT name FROM remem_profile WHERE name = %(configured)s::text),
    (SELECT profile_id FROM remem_binding
     WHERE actor = %(actor)s AND namespace = %(namespace)s AND consumer = 'recall'),
    %(global)s
)
