#!/usr/bin/env bash
# Installs the MCP and ACP programs of check_peers.py in the given folder, unless they are there.
set -euo pipefail
folder=$1
if [[ -e $folder/installed ]]; then exit; fi
mkdir -p "$folder"
npm install --silent --no-audit --no-fund --prefix "$folder" @modelcontextprotocol/{server-everything,server-filesystem}@2026.8.31 \
    @modelcontextprotocol/client@2.6.0 @modelcontextprotocol/conformance@0.2.0-alpha.12 \
    @agentclientprotocol/sdk@2.14.0 acpx@0.19.1
python3 -m venv "$folder/python"
"$folder/python/bin/pip" install --quiet mcp==2.4.1 fastmcp==4.2.8 fastmcp-tasks==4.2.8 jsonschema
touch "$folder/installed"
