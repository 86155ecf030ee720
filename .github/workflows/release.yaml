# Needs the variable REGISTRY, such as registry.example.com/team. It logs in with the secrets
# REGISTRY_USER and REGISTRY_PASSWORD, or without them with the workflow's own token.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}
  TAG: ${{ github.ref_name }}

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, arch: amd64 }
          - { runner: ubuntu-24.04-arm, arch: arm64 }
          - { runner: macos-15 }
          - { runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: ': "${REGISTRY:?set the repository variable REGISTRY}"'
      - run: rustup toolchain install
      - run: make check-tag dist TAG="$TAG"
      - name: Build the image
        if: matrix.arch
        env:
          ARCH: ${{ matrix.arch }}
        run: |
          image=$REGISTRY/podfit:${TAG#v}-$ARCH
          make image BINARY=dist/podfit IMAGE="$image"
          docker run --rm "$image" --version
          docker save --output "dist/image-$ARCH.tar" "$image"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar*

  publish:
    needs: [ci, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: make dist-chart HELM=helm REPOSITORY="$REGISTRY/podfit"
      - name: Log in
        env:
          LOGIN: ${{ secrets.REGISTRY_USER || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$LOGIN" --password-stdin <<<"$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$LOGIN" --password-stdin <<<"$PASSWORD"
      - name: Publish the image and the chart
        run: |
          image=$REGISTRY/podfit:${TAG#v}
          for arch in amd64 arm64; do
            docker load --input "dist/image-$arch.tar"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          helm push "dist/podfit-${TAG#v}.tgz" "oci://$REGISTRY/charts"
      - name: Publish the binaries
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum podfit-* >SHA256SUMS
          gh release create "$TAG" --verify-tag --generate-notes podfit-* SHA256SUMS
