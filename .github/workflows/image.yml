# A pushed image is public at once, so it waits until a maintainer has published the draft.
name: Image

on:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  push:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: "1.26.x", cache: false}
      - name: Fetch the release's own archives, as a second build might differ
        run: |
          gh release download "$GITHUB_REF_NAME" --dir dist/release --pattern 'trainyard-image_*.tar' --pattern SHA256SUMS
          cd dist/release && sha256sum --check --ignore-missing SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        env:
          TOKEN: ${{ github.token }}
      - run: go run ./hack/push "ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME" dist/release/trainyard-image_*.tar
