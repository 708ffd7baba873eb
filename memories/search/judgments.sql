SELECT verdict.seq, question.cosine, verdict.weight
FROM unnest(%(names)s::text[]) AS space (name),
LATERAL (
    SELECT id, -(embedding <#> %(vector)s::halfvec) AS cosine
    FROM remem_question
    WHERE namespace = space.name AND model = %(model)s
    ORDER BY judged_at DESC
    LIMIT %(latest)s
) AS question,
LATERAL (
    SELECT (SELECT seq FROM remem_memory WHERE id = memory_id) AS seq, sum(weight) AS weight
    FROM remem_feedback
    WHERE question_id = question.id
    GROUP BY memory_id
) AS verdict
WHERE question.cosine > %(close)s
