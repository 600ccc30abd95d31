name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  AWS_EC2_METADATA_DISABLED: "true"

jobs:
  linux:
    runs-on: ubuntu-latest
    # The build's C library is the oldest that the packages run on.
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y git libpython3.11 python3-venv xauth xvfb
      - uses: actions/checkout@v4
      - run: python3 packaging/build.py
      - run: build/venv/bin/uv build
      - name: Install, try and uninstall
        run: |
          apt-get install -y --no-install-recommends ./dist/*.deb
          xvfb-run python3 packaging/smoke.py /usr/bin
          apt-get purge -y corpusdock
      - uses: actions/upload-artifact@v4
        with:
          name: linux
          path: dist/corpusdock*

  windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: choco install nsis --no-progress -y
      - run: python packaging/build.py
      - name: Install, try and uninstall
        run: |
          $folder = "$env:LOCALAPPDATA\Programs\Corpusdock"
          Start-Process (Get-Item dist\*-setup.exe).FullName /S -Wait
          python packaging/smoke.py $folder
          if ($LASTEXITCODE) { exit $LASTEXITCODE }
          Start-Sleep 5
          Start-Process "$folder\uninstall.exe" /S -Wait
          if (Test-Path "$folder\corpusdock.exe") { throw "The program is still installed." }
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: dist/corpusdock*

  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python packaging/build.py
      - name: Install and try
        run: |
          hdiutil attach dist/*.dmg -mountpoint "$RUNNER_TEMP/image"
          ditto "$RUNNER_TEMP/image/Corpusdock.app" /Applications/Corpusdock.app
          codesign --verify --deep --strict /Applications/Corpusdock.app
          python packaging/smoke.py /Applications/Corpusdock.app/Contents/MacOS
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: dist/corpusdock*

  draft:
    if: github.ref_type == 'tag'
    needs: [linux, windows, macos]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum corpusdock* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --title "Corpusdock $GITHUB_REF_NAME" corpusdock* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
