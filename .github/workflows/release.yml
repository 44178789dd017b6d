name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  draft:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        # A release is built from source alone.
        with: {go-version: "1.26.x", cache: false}
      - run: GOFLAGS=-trimpath make dist VERSION="$GITHUB_REF_NAME" IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME"
      - name: Draft the release, for a maintainer to publish
        run: |
          prerelease=false
          [[ $GITHUB_REF_NAME != *-* ]] || prerelease=true
          gh release create "$GITHUB_REF_NAME" --draft --prerelease="$prerelease" --verify-tag --generate-notes dist/release/*
        env:
          GH_TOKEN: ${{ github.token }}
