---
# Each value is stored as it was typed.
/app/octal: 010
/app/answer: no   # not false
/app/version: 1.10

/app/date: 2001-01-01
/app/null: null
/app/empty: ""
app/no-slash: &shared 'it''s'
/app/alias: *shared
/app/binary: !!binary /wAK
/app/路由/é: ünï
/app/lines: |
  one

  two # still the value
/app/route: '{"upstream":"api.internal:8080"}'
