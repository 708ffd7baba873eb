-- A memory's posterior from feedback alone, without the successes of being a top result, and
-- whether the last word on its present wording is that it is wrong.
SELECT seq, alpha - recalls, beta,
       beta > 1 AND coalesce((
           SELECT weight < 0 FROM remem_feedback
           WHERE memory_id = memory.id AND profile = %(profile)s AND weight <> 0
             AND signal IN ('wrong', 'correction', 'useful', 'explicit_positive')
           ORDER BY at DESC, id DESC LIMIT 1
       ), false)
FROM remem_memory AS memory,
LATERAL (
    -- Filtered like this, so that no plan reads the index by profile, with all its top results.
    SELECT sum(alpha) FILTER (WHERE profile_id = %(profile)s) AS alpha,
           sum(beta) FILTER (WHERE profile_id = %(profile)s) AS beta,
           sum(recalls::float8) FILTER (WHERE profile_id = %(profile)s) AS recalls
    FROM remem_memory_posterior WHERE memory_id = memory.id
) AS posterior
WHERE seq = ANY (%(seqs)s::bigint[]) AND alpha - recalls + beta > 2
