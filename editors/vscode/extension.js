const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const settings = workspace.getConfiguration("mlw");
  const plugins = settings.get("plugins").flatMap((file) => ["--plugin", file]);
  const server = { command: settings.get("command"), args: ["lsp", ...plugins] };
  client = new LanguageClient("mlw", "mlflowlang", server, { documentSelector: ["mlw"] });
  return client.start();
};

exports.deactivate = () => client?.stop();
