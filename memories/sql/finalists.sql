SELECT {columns},
       (SELECT data FROM remem_token_vectors WHERE seq = memory.seq AND model = %(model)s),
       posterior.alpha - posterior.recalls,
       posterior.beta
FROM remem_memory AS memory
LEFT JOIN LATERAL (
    SELECT alpha, beta, recalls FROM remem_memory_posterior
    WHERE memory_id = memory.id AND profile_id = %(profile)s
    LIMIT 1
) AS posterior ON true
WHERE memory.seq = ANY (%(seqs)s::bigint[]) AND memory.state <> 'archived'
