WITH heir AS (
    SELECT * FROM unnest(%(twins)s::uuid[], %(survivors)s::uuid[]) AS pair (twin, survivor)
), marks AS (
    INSERT INTO remem_feedback
        (memory_id, question_id, signal, weight, wording, actor, profile, at, copy_of)
    SELECT survivor, question_id, signal, weight, wording, actor, profile, at, coalesce(copy_of, id)
    FROM heir JOIN remem_feedback ON memory_id = twin
)
INSERT INTO remem_memory_posterior AS posterior (memory_id, profile_id, alpha, beta, recalls)
SELECT survivor, profile_id, %(alpha)s + sum(alpha - %(alpha)s), %(beta)s + sum(beta - %(beta)s),
       sum(recalls)
FROM heir JOIN remem_memory_posterior ON memory_id = twin
GROUP BY survivor, profile_id
ON CONFLICT (memory_id, profile_id) DO UPDATE
SET alpha = posterior.alpha + excluded.alpha - %(alpha)s,
    beta = posterior.beta + excluded.beta - %(beta)s,
    recalls = posterior.recalls + excluded.recalls
