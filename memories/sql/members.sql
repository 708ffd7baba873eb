SELECT
    (SELECT string_agg(packed, ''::bytea) FROM remem_entry WHERE seq = ANY (%(seqs)s::bigint[])),
    (SELECT string_agg(
                int8send((seq << 24) + (frequency::int << 16) + array_position(%(terms)s::bigint[], term) - 1),
                ''::bytea
            )
     FROM remem_posting
     WHERE %(with_postings)s
       AND seq = ANY (%(seqs)s::bigint[]) AND term + 0 = ANY (%(terms)s::bigint[]))
