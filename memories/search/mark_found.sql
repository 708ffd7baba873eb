UPDATE remem_memory
SET health = least(%(full)s, greatest(
        health + %(gain)s, CASE WHEN tier = 'long_term' THEN %(at_least)s::float8 END
    )),
    found_on = %(today)s,
    last_recalled_at = %(now)s,
    charged_until = %(now)s
WHERE seq = ANY (ARRAY(
        SELECT seq FROM remem_memory
        WHERE seq = ANY (%(seqs)s::bigint[])
          AND found_on IS DISTINCT FROM %(today)s
          AND state <> 'archived'
        FOR NO KEY UPDATE {waiting}
    ))
  AND {ready}
RETURNING seq, health
