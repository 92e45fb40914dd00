name: test

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: PostgreSQL ${{ matrix.postgres }} ${{ matrix.sanitize }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        postgres: [15, 16, 17, 18]
        sanitize: ['']
        include:
          - postgres: 18
            sanitize: undefined
    env:
      MAJOR: ${{ matrix.postgres }}
      SANITIZE: ${{ matrix.sanitize }}
      PG_CONFIG: /usr/lib/postgresql/${{ matrix.postgres }}/bin/pg_config
    steps:
      - uses: actions/checkout@v4
      - name: Install PostgreSQL
        run: |
          sudo apt-get update
          sudo apt-get install --yes postgresql-common
          sudo /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
          sudo apt-get install --yes "postgresql-$MAJOR" "postgresql-server-dev-$MAJOR"
      - name: Install the version to upgrade from
        if: matrix.postgres == 18
        run: |
          sudo apt-get install --yes postgresql-15 postgresql-server-dev-15
          echo OLD_PG_CONFIG=/usr/lib/postgresql/15/bin/pg_config >>"$GITHUB_ENV"
      - run: tools/setup test pooler
      - run: make test
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: results-${{ matrix.postgres }}${{ matrix.sanitize }}
          path: build/pg*/test

  # Formatting differs between versions of clang-format; Debian 12's is the reference.
  lint:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install --yes git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: make lint
      - run: make fuzz FUZZ_SECONDS=10
      - run: tools/check-packages
