SELECT array_agg(seq) FROM remem_entry AS entry WHERE seq = ANY (%(seqs)s::bigint[]) AND {passes}
