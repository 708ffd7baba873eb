# Beside Kingfisher's own rules, which know a secret by its provider's format.
rules:
  - name: Remem key
    id: remem.key
    pattern: '\b(rmm_[A-Za-z0-9_-]{20,})'
    confidence: high
    min_entropy: 0.1
  - name: AWS key id, without its secret nearby
    id: remem.aws-id
    pattern: '\b((?:AKIA|ASIA)[A-Z2-7]{16})\b'
    confidence: high
    min_entropy: 0.1
  - name: Credentials in a header
    id: remem.header
    pattern: '(?i)(?:\bbearer|authorization["'']?:\s*["'']?(?:basic|token))\s+([A-Za-z0-9._~+/=-]{16,})'
    confidence: medium
    min_entropy: 3.0
  # A digit tells these from code, such as `token = request.headers`, and from prose.
  - name: A value that is called a secret
    id: remem.named
    pattern: '(?i)(?:password|passwd|passphrase|secret|token|(?:api|access|secret|private|auth|master)[ _-]?key|_key|_pass)["''`]?(?:[ \t]*[:=][ \t]*|[ \t]+is:?[ \t]+)["''`]?([^\s"''`,;()\[\]{}<>$=][^\s"''`,;()\[\]{}<>]{7,})'
    confidence: medium
    min_entropy: 2.5
    pattern_requirements:
      min_digits: 1
  - name: A password in a variable or in quotes
    id: remem.password
    pattern: '(?:PASSWORD=["'']?|(?i:password)["'']?[ \t]*[:=][ \t]*["''])([^\s"''`$<{\[][^\s"''`]{5,})'
    confidence: medium
    min_entropy: 0.1
