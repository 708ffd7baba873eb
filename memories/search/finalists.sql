SELECT memory.seq, namespace, state, tier, pinned, importance, decay_factor, decayed_until, flashbulb_until,
       coalesce((
           SELECT data FROM remem_token_vectors WHERE seq = memory.seq AND model = %(model)s
       ), '') AS tokens,
       (SELECT halfvec_send(embedding) FROM remem_passage
        WHERE seq = memory.seq AND model = %(model)s AND number = wanted.number) AS vector,
       -- From feedback alone, without the successes of being a top result.
       CASE WHEN alpha - recalls + beta > 2 THEN ARRAY[alpha - recalls, beta] END AS posterior,
       -- The last word on whether it is true, unless it has been edited since.
       CASE WHEN beta > 1 THEN (
           SELECT weight < 0 FROM remem_feedback
           WHERE memory_id = memory.id AND profile = %(profile)s AND at >= updated_at
             AND signal IN ('wrong', 'correction', 'useful', 'explicit_positive')
           ORDER BY id + 0 DESC LIMIT 1
       ) END AS disputed
FROM unnest(%(seqs)s::bigint[], %(numbers)s::int[]) AS wanted (seq, number)
-- OFFSET keeps the joins to lookups, and the empty string keeps the plan off the index by profile.
CROSS JOIN LATERAL (SELECT * FROM remem_memory WHERE seq = wanted.seq OFFSET 0) AS memory
LEFT JOIN LATERAL (
    SELECT alpha, beta, recalls FROM remem_memory_posterior
    WHERE memory_id = memory.id AND profile_id || '' = %(profile)s
    OFFSET 0
) AS posterior ON true
WHERE state <> 'archived'
