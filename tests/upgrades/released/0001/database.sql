BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE audit (
	seq INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	run_id TEXT, 
	body TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "audit" VALUES(1,'run.started','run_66385606bfb20063a020b0b94a78f','{"at":"2026-12-26T08:39:19.751Z","kind":"run.started","run":"run_66385606bfb20063a020b0b94a78f","caller":"agent","workflow":"waiting","definition_hash":"a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec","requesters":[]}','7c82c8caabd421760c9cc4f13debd060a5424dfe210671ef4a161378cfd9d08c');
INSERT INTO "audit" VALUES(2,'request.opened','run_66385606bfb20063a020b0b94a78f','{"at":"2026-12-26T08:39:19.751Z","kind":"request.opened","run":"run_66385606bfb20063a020b0b94a78f","request":"req_66385606c0ab4b77ed68215495744","step":"review","fingerprint":"f300621d979d651c0092871084e495993b95fc2f04cc5a33ac5f249e9051559a","policy":"default","expires_at":"2026-12-27T08:39:19.751Z","requesters":[],"changes":[]}','7911ece894bb4a36da17f7e146e782f29ad2d91ff0253a7291314fd3910c9684');
INSERT INTO "audit" VALUES(3,'card.posted','run_66385606bfb20063a020b0b94a78f','{"at":"2026-12-26T08:39:19.781Z","kind":"card.posted","run":"run_66385606bfb20063a020b0b94a78f","request":"req_66385606c0ab4b77ed68215495744","to":"slack:C0OPS","problem":null}','924692ad2d84ca057cecc2116e0f0184781ebf88a1e51ac11479c8b6b94d7dec');
INSERT INTO "audit" VALUES(4,'run.started','run_66385606c76d64b9ceb046f760e0d','{"at":"2026-12-26T08:39:19.785Z","kind":"run.started","run":"run_66385606c76d64b9ceb046f760e0d","caller":"agent","workflow":"doubtful","definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","requesters":[]}','94f5c984cf408dbfb67c1bc36515006ebc35b790579338341fd0cb20371fce07');
INSERT INTO "audit" VALUES(5,'request.opened','run_66385606c76d64b9ceb046f760e0d','{"at":"2026-12-26T08:39:19.785Z","kind":"request.opened","run":"run_66385606c76d64b9ceb046f760e0d","request":"req_66385606c7adba990aa9f7026f9df","step":"review","fingerprint":"d429e487b1fe57a279f48f699d4fbc167bc99bf67f036c573039b31322e07080","policy":"default","expires_at":"2026-12-27T08:39:19.785Z","requesters":[],"changes":[]}','62e734b66aabf59bcca6aa5a522ea9170f99cc71082a151b6aae3d2d3db77880');
INSERT INTO "audit" VALUES(6,'card.posted','run_66385606c76d64b9ceb046f760e0d','{"at":"2026-12-26T08:39:19.798Z","kind":"card.posted","run":"run_66385606c76d64b9ceb046f760e0d","request":"req_66385606c7adba990aa9f7026f9df","to":"slack:C0OPS","problem":null}','384baa229075ca5850fec84c2b07ce07eb3a6c6d5889b6689d3eecc8c43c697c');
INSERT INTO "audit" VALUES(7,'request.approved','run_66385606c76d64b9ceb046f760e0d','{"at":"2026-12-26T08:39:19.826Z","kind":"request.approved","run":"run_66385606c76d64b9ceb046f760e0d","request":"req_66385606c7adba990aa9f7026f9df","step":"review","fingerprint":"d429e487b1fe57a279f48f699d4fbc167bc99bf67f036c573039b31322e07080","policy":"default","expires_at":"2026-12-27T08:39:19.785Z","definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_66385606c76d64b9ceb046f760e0d_894d35c1db3e","summary":"","method":"POST","where":"http://shop.invalid/notify (other)"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"看过了","problem":null}','521e7f2dbdbbc74a405abe0f5a0039ca9fb350f9651301c1b20fed1822e33a8e');
INSERT INTO "audit" VALUES(8,'operation.recorded','run_66385606c76d64b9ceb046f760e0d','{"at":"2026-12-26T08:39:19.826Z","kind":"operation.recorded","run":"run_66385606c76d64b9ceb046f760e0d","operation":"op_66385606c76d64b9ceb046f760e0d_894d35c1db3e","step":"notify","intent_hash":"8e9738a6e6c81be43818ab8ec0001d86db26e2340e250342ba61968e327e378a","method":"POST","where":"http://shop.invalid/notify (other)","approvals":["req_66385606c7adba990aa9f7026f9df"]}','82a182b11f9a8b3f759c3225d4f8e9b7c6edc67e42532e054243c5399d908d95');
INSERT INTO "audit" VALUES(9,'operation.sending','run_66385606c76d64b9ceb046f760e0d','{"at":"2026-12-26T08:39:19.845Z","kind":"operation.sending","run":"run_66385606c76d64b9ceb046f760e0d","operation":"op_66385606c76d64b9ceb046f760e0d_894d35c1db3e","step":"notify","tries":1}','9353b5617a1d8ee544b67d5750d011d7407829e0c1f35dad3afd0b80bb6380ff');
INSERT INTO "audit" VALUES(10,'operation.unknown','run_66385606c76d64b9ceb046f760e0d','{"at":"2026-12-26T08:39:19.859Z","kind":"operation.unknown","run":"run_66385606c76d64b9ceb046f760e0d","operation":"op_66385606c76d64b9ceb046f760e0d_894d35c1db3e","step":"notify","tries":1,"status":500,"problem":"[500] Internal Server Error"}','58e4ebe481f7c3c8a977c0eadca8a500757465e32797a354fc5010d9f692698c');
INSERT INTO "audit" VALUES(11,'case.opened','run_66385606c76d64b9ceb046f760e0d','{"at":"2026-12-26T08:39:19.859Z","kind":"case.opened","run":"run_66385606c76d64b9ceb046f760e0d","case":"case_66385606c76d64b9ceb046f760e0d_894d35c1db3e","step":"notify","why":"unknown","version":1}','2e9447265ad754eab7ac8385f07ab685ffaf511104b7b30bc23679b8d704fcdb');
INSERT INTO "audit" VALUES(12,'run.started','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.908Z","kind":"run.started","run":"run_66385606e593db07e2f09208e00f3","caller":"agent","workflow":"saga","definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","requesters":[]}','ebc042b6b7233b7e7b27d5d00b8dd1f59de301b999a0c98d25cbc82d1794c21c');
INSERT INTO "audit" VALUES(13,'request.opened','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.908Z","kind":"request.opened","run":"run_66385606e593db07e2f09208e00f3","request":"req_66385606e5e5c374cc83662879a6d","step":"review","fingerprint":"f9aca36eb0399bb585e46e2232b45b44fd4f7f0b044bb6dd8c0a42eedfd6615b","policy":"default","expires_at":"2026-12-27T08:39:19.908Z","requesters":[],"changes":[]}','32253678cdc3a36d459979acd15a91612f99af2f8d879970cd2aba181e9f0dfc');
INSERT INTO "audit" VALUES(14,'card.posted','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.920Z","kind":"card.posted","run":"run_66385606e593db07e2f09208e00f3","request":"req_66385606e5e5c374cc83662879a6d","to":"slack:C0OPS","problem":null}','c25cc84450227a8d9d24170a7df4e45da6b53a864725c6f275eebdaddc7ff6f5');
INSERT INTO "audit" VALUES(15,'request.approved','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.944Z","kind":"request.approved","run":"run_66385606e593db07e2f09208e00f3","request":"req_66385606e5e5c374cc83662879a6d","step":"review","fingerprint":"f9aca36eb0399bb585e46e2232b45b44fd4f7f0b044bb6dd8c0a42eedfd6615b","policy":"default","expires_at":"2026-12-27T08:39:19.908Z","definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a","summary":"","method":"POST","where":"http://shop.invalid/reserve (other)"},{"operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2","summary":"","method":"POST","where":"http://shop.invalid/charge (other)"},{"operation":"op_66385606e593db07e2f09208e00f3_097b833c8936","summary":"","method":"POST","where":"http://shop.invalid/ship (other)"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"","problem":null}','db262ac4425e1831b06b77193520d1a3f7d6ed90e5caac4ca7ce19a0aaf115cc');
INSERT INTO "audit" VALUES(16,'operation.recorded','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.944Z","kind":"operation.recorded","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a","step":"reserve","intent_hash":"be62fe0690ec1204024fe46e92b80d45cc0552a25b7a0f796a6c1451501d81c6","method":"POST","where":"http://shop.invalid/reserve (other)","approvals":["req_66385606e5e5c374cc83662879a6d"]}','33fc555d0a9b46f40708c6393abc2e1985b612c411e55f6e25c7a3c5016c948c');
INSERT INTO "audit" VALUES(17,'operation.sending','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.953Z","kind":"operation.sending","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a","step":"reserve","tries":1}','e7a996247a048ff3ea68bfd50a540873d710217ca4418102f776b4476d18774f');
INSERT INTO "audit" VALUES(18,'operation.succeeded','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.960Z","kind":"operation.succeeded","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a","step":"reserve","tries":1,"status":200,"problem":null}','1e52527439459641c22e61ad0c187744d728e18c1d74d35aae54f817b0c2b4ee');
INSERT INTO "audit" VALUES(19,'operation.registered','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.960Z","kind":"operation.registered","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a_undo","step":"reserve","intent_hash":"c66616009a5ce7014bc14fb5239e705045660847c44bf53f792a457c9fb7bf4d","method":"POST","where":"http://shop.invalid/undo-reserve (other)","approvals":["req_66385606e5e5c374cc83662879a6d"]}','57f5080774c7188665a75b120d4307e5517adc95cb86ddc3d73ea9661bf74bcd');
INSERT INTO "audit" VALUES(20,'operation.recorded','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.960Z","kind":"operation.recorded","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2","step":"charge","intent_hash":"ba08852a689edf77d8fca52217fb47f02f397cd861268ed2ecc3d3abfcfb650c","method":"POST","where":"http://shop.invalid/charge (other)","approvals":["req_66385606e5e5c374cc83662879a6d"]}','eee1293b8c5af3a30a8623e6382126a46399e9d8aa489e4b605afb832d00179b');
INSERT INTO "audit" VALUES(21,'operation.sending','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.968Z","kind":"operation.sending","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2","step":"charge","tries":1}','761be30cca1701bf82a3d9edce8f5e96bd54177d217c641000e7ba6b541676ce');
INSERT INTO "audit" VALUES(22,'operation.succeeded','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.980Z","kind":"operation.succeeded","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2","step":"charge","tries":1,"status":200,"problem":null}','3481fbc73159955f5e60ab3276f61325ba662b5cacb6dcc35fd2bcdbcf5e0427');
INSERT INTO "audit" VALUES(23,'operation.registered','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.980Z","kind":"operation.registered","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2_undo","step":"charge","intent_hash":"42941fb2581994edbea365abd32b43ca8124ea96d70df52df723d96f26803699","method":"POST","where":"http://shop.invalid/undo-charge (other)","approvals":["req_66385606e5e5c374cc83662879a6d"]}','f4db845ca3c5b6e5cbfcfa3d550a9bc1f004b7e05e473bbd7252088e8de369dc');
INSERT INTO "audit" VALUES(24,'operation.recorded','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.980Z","kind":"operation.recorded","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_097b833c8936","step":"ship","intent_hash":"d7bca6a6fa7df5867d12732f67e879fac7bb23aafe00e5cd862d5899565b9b9c","method":"POST","where":"http://shop.invalid/ship (other)","approvals":["req_66385606e5e5c374cc83662879a6d"]}','9ed8c793ace9b2ff0645c3673420c229164fac304251be68465b32144f028e40');
INSERT INTO "audit" VALUES(25,'operation.sending','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.986Z","kind":"operation.sending","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_097b833c8936","step":"ship","tries":1}','4d66ca65ed977c26eb9915c8a90a3c45460e656ecfb6f2de25284a0b3f6f2ef2');
INSERT INTO "audit" VALUES(26,'operation.failed','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.997Z","kind":"operation.failed","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_097b833c8936","step":"ship","tries":1,"status":422,"problem":"[422] Unprocessable Entity"}','fe9139fa8f65329ccf6976d51682e3a26d5c1b2b0bf6d764a4e7bbda95ed1e29');
INSERT INTO "audit" VALUES(27,'operation.pending','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:19.997Z","kind":"operation.pending","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2_undo","step":"charge","tries":0}','afe8fa080b030a0dcb71f0b95ccd4314afbe34b491806b2cacf7e28d6a8c50de');
INSERT INTO "audit" VALUES(28,'operation.sending','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:20.008Z","kind":"operation.sending","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2_undo","step":"charge","tries":1}','7b9a5c4fbe1d480fbbb6925eb961d828eb1ea9c6b816152af7f699c6282fd2e4');
INSERT INTO "audit" VALUES(29,'operation.succeeded','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:20.015Z","kind":"operation.succeeded","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2_undo","step":"charge","tries":1,"status":200,"problem":null}','26ca524c31cf232fe47318b9c16b208ce545ed9eec831f85bb810278cd0bdb09');
INSERT INTO "audit" VALUES(30,'operation.pending','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:20.015Z","kind":"operation.pending","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a_undo","step":"reserve","tries":0}','529b18847eefcdb49af1dc5aa023c91c43108b1e708904e6167d51b279798a4c');
INSERT INTO "audit" VALUES(31,'operation.sending','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:20.025Z","kind":"operation.sending","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a_undo","step":"reserve","tries":1}','e040142cdc340d6163b64f3e98bc1b0b7cb88e7cfc101ec96ba66cdbd8462edf');
INSERT INTO "audit" VALUES(32,'operation.pending','run_66385606e593db07e2f09208e00f3','{"at":"2026-12-26T08:39:20.037Z","kind":"operation.pending","run":"run_66385606e593db07e2f09208e00f3","operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a_undo","step":"reserve","tries":1,"status":503,"problem":"[503] Service Unavailable"}','69c4ee450741f42a312182da5ffb06ac52ab72350b49bacd41b9c4f5a47b2a77');
INSERT INTO "audit" VALUES(33,'run.started','run_663856071091798a79166ac46fe1e','{"at":"2026-12-26T08:39:20.074Z","kind":"run.started","run":"run_663856071091798a79166ac46fe1e","caller":"agent","workflow":"action:rotate","definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","requesters":[]}','9969a50959e748f1dd930dc772625413bc37eb8f41a19b6738c59661535087a1');
INSERT INTO "audit" VALUES(34,'request.opened','run_663856071091798a79166ac46fe1e','{"at":"2026-12-26T08:39:20.074Z","kind":"request.opened","run":"run_663856071091798a79166ac46fe1e","request":"req_66385607111afbcbea393d1cde456","step":"review","fingerprint":"56aea5054c496e3f26df60bf59bb7cfa5980d423e6ae74e2cf73fad2ea2a7458","policy":"default","expires_at":"2026-12-27T08:39:20.074Z","requesters":[],"changes":[]}','e1703d2cdcae60ea39f5addbb3da419ebd9ef26e49b524fd9d356116a29f3b59');
INSERT INTO "audit" VALUES(35,'card.posted','run_663856071091798a79166ac46fe1e','{"at":"2026-12-26T08:39:20.106Z","kind":"card.posted","run":"run_663856071091798a79166ac46fe1e","request":"req_66385607111afbcbea393d1cde456","to":"slack:C0OPS","problem":null}','9ae40bb3011a4c568679d83bbe9c17a2cc700aa7b6c4a4f007c1d4277a4dfd82');
INSERT INTO "audit" VALUES(36,'request.approved','run_663856071091798a79166ac46fe1e','{"at":"2026-12-26T08:39:20.126Z","kind":"request.approved","run":"run_663856071091798a79166ac46fe1e","request":"req_66385607111afbcbea393d1cde456","step":"review","fingerprint":"56aea5054c496e3f26df60bf59bb7cfa5980d423e6ae74e2cf73fad2ea2a7458","policy":"default","expires_at":"2026-12-27T08:39:20.074Z","definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_663856071091798a79166ac46fe1e_4391e6ad96d3","summary":"","method":"CALL","where":"rotate"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"","problem":null}','57a27a00e7d50313371665cfb69f4e61b45b02447532ec7c11201908d486ef39');
INSERT INTO "audit" VALUES(37,'operation.recorded','run_663856071091798a79166ac46fe1e','{"at":"2026-12-26T08:39:20.126Z","kind":"operation.recorded","run":"run_663856071091798a79166ac46fe1e","operation":"op_663856071091798a79166ac46fe1e_4391e6ad96d3","step":"act","intent_hash":"1b74294e0713a390dfa5193cec6371bdc26772a4aa87dd1363c090e9226580cd","method":"CALL","where":"rotate","approvals":["req_66385607111afbcbea393d1cde456"]}','d617534858925c0a0d54659210e6c00e224d5d9a62626d179790ab12a2558e95');
CREATE TABLE audit_head (
	id INTEGER NOT NULL, 
	seq BIGINT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit_head" VALUES(1,37,'d617534858925c0a0d54659210e6c00e224d5d9a62626d179790ab12a2558e95');
CREATE TABLE cases (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	history TEXT NOT NULL, 
	opened_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "cases" VALUES('case_66385606c76d64b9ceb046f760e0d_894d35c1db3e','run_66385606c76d64b9ceb046f760e0d','open','unknown',1,'[]',1798274359.85913);
CREATE TABLE definitions (
	hash TEXT NOT NULL, 
	source TEXT NOT NULL, 
	PRIMARY KEY (hash)
);
INSERT INTO "definitions" VALUES('8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9','name: Test
triggers: [{type: manual}]

steps:
  - {name: review, type: waitForApproval, with: {message: Go ahead?}}
  - {name: notify, type: http, connector-id: other, with: {method: POST, path: /notify, body: {}}}');
INSERT INTO "definitions" VALUES('3f7966239123aee8301c9b1fd27cc2411c22abef9c104fd6ce8f8192d7d66edd','
name: Report
triggers:
  - type: manual
    inputs: {properties: {draft: {type: string, default: Sales rose 4%.}}}
steps:
  - name: review
    type: waitForInput
    with:
      message: "## Publish this report?\n{{ inputs.draft }}"
      schema:
        properties: {approved: {type: boolean}, notes: {type: string, maxLength: 200}}
        required: [approved]
  - name: publish
    type: http
    connector-id: group
    with:
      method: POST
      body:
        msgtype: text
        text:
          content: "{{ inputs.draft }}\n-- {{ steps.review.output.respondedBy }}: {{ steps.review.output.notes }}"
          mentioned_list: ["@all"]
');
INSERT INTO "definitions" VALUES('1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43','name: Test
triggers: [{type: manual}]

steps:
  - {name: review, type: waitForApproval, with: {message: Go ahead?}}
  - {name: reserve, type: http, connector-id: other, with: {method: POST, path: /reserve, body: {}}, compensate: {with: {method: POST, path: /undo-reserve}, }}
  - {name: charge, type: http, connector-id: other, with: {method: POST, path: /charge, body: {}}, compensate: {with: {method: POST, path: /undo-charge}, }}
  - {name: ship, type: http, connector-id: other, with: {method: POST, path: /ship, body: {}}}');
INSERT INTO "definitions" VALUES('a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec','name: Test
triggers: [{type: manual}]

steps:
  - {name: review, type: waitForApproval, with: {message: Go ahead?}}
  - {name: publish, type: http, connector-id: other, with: {method: POST, path: /publish, body: {text: 周报}}}');
INSERT INTO "definitions" VALUES('51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3','{
 "name": "rotate",
 "triggers": [
  {
   "type": "manual"
  }
 ],
 "inputs": {
  "type": "object",
  "properties": {
   "token": {
    "if": {
     "type": "string",
     "pattern": "^\\[secret [0-9a-f]{32}\\]$"
    },
    "else": {
     "const": "its fingerprint (to change a secret, cancel and ask again)"
    }
   }
  }
 },
 "steps": [
  {
   "name": "review",
   "type": "waitForApproval",
   "timeout": "86400s",
   "with": {
    "message": "{{ metadata.title }}\n{{ metadata.message }}",
    "policy": null,
    "editable": []
   }
  },
  {
   "name": "act",
   "type": "claim",
   "timeout": "86400s",
   "effect": {
    "outcome-timeout": "3600s"
   }
  }
 ]
}');
CREATE TABLE delegations (
	id TEXT NOT NULL, 
	grantor TEXT NOT NULL, 
	delegate TEXT NOT NULL, 
	policies TEXT NOT NULL, 
	ends_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE deliveries (
	id TEXT NOT NULL, 
	request_id TEXT NOT NULL, 
	address TEXT NOT NULL, 
	personal BOOLEAN NOT NULL, 
	purpose TEXT NOT NULL, 
	state TEXT NOT NULL, 
	memo TEXT NOT NULL, 
	problem TEXT, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "deliveries" VALUES('req_66385606c0ab4b77ed68215495744-426c41837339','req_66385606c0ab4b77ed68215495744','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798274359.778040","look":"8470ace3a43a271b"}',NULL,1.79827435975106143944e+09);
INSERT INTO "deliveries" VALUES('req_66385606c7adba990aa9f7026f9df-5658c707e899','req_66385606c7adba990aa9f7026f9df','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798274359.796223","look":"a18d1c45c79308de"}',NULL,1.79827435978513336181e+09);
INSERT INTO "deliveries" VALUES('req_66385606e5e5c374cc83662879a6d-3dda232b99e8','req_66385606e5e5c374cc83662879a6d','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798274359.919607","look":"0185c455020be4a4"}',NULL,1.79827435990862226486e+09);
INSERT INTO "deliveries" VALUES('req_66385607111afbcbea393d1cde456-6ed4a7c330fb','req_66385607111afbcbea393d1cde456','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798274360.104569","look":"d08a430123f4e24f"}',NULL,1.79827436007462644574e+09);
CREATE TABLE nonces (
	system TEXT NOT NULL, 
	nonce TEXT NOT NULL, 
	used_at DOUBLE NOT NULL, 
	PRIMARY KEY (system, nonce)
);
CREATE TABLE operations (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	step TEXT NOT NULL, 
	state TEXT NOT NULL, 
	"plan" TEXT NOT NULL, 
	intent_hash TEXT NOT NULL, 
	tries TEXT NOT NULL, 
	receipt TEXT, 
	outcome TEXT, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "operations" VALUES('op_66385606c76d64b9ceb046f760e0d_894d35c1db3e','run_66385606c76d64b9ceb046f760e0d','notify','unknown','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/notify","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/notify (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66385606c7adba990aa9f7026f9df"],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','8e9738a6e6c81be43818ab8ec0001d86db26e2340e250342ba61968e327e378a','{"sent":1,"failures":1,"part":0,"in_doubt":true,"looks":0,"has_case":true,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[500] Internal Server Error","details":{"status":500,"statusText":"Internal Server Error","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"voided":null,"changes":[],"fresh_reads":{}}',1.79827435982604622835e+09);
INSERT INTO "operations" VALUES('op_66385606e593db07e2f09208e00f3_701f2e8d384a','run_66385606e593db07e2f09208e00f3','reserve','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/reserve","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/reserve (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66385606e5e5c374cc83662879a6d"],"watches":[],"lookup":null,"handler":{"connector":"other","params":{"url":null,"path":"/undo-reserve","method":"POST","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','be62fe0690ec1204024fe46e92b80d45cc0552a25b7a0f796a6c1451501d81c6','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.7982743599449849129e+09);
INSERT INTO "operations" VALUES('op_66385606e593db07e2f09208e00f3_701f2e8d384a_undo','run_66385606e593db07e2f09208e00f3','reserve','pending','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/undo-reserve","headers":{},"bodies":[null],"where":"http://shop.invalid/undo-reserve (other)","text":"","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66385606e5e5c374cc83662879a6d"],"watches":[],"lookup":null,"handler":null,"undoes":{"operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a","result":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"rank":1,"only_a_notice":false,"problem":""},"child":null,"launched_by":null}','c66616009a5ce7014bc14fb5239e705045660847c44bf53f792a457c9fb7bf4d','{"sent":1,"failures":1,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[503] Service Unavailable","details":{"status":503,"statusText":"Service Unavailable","headers":{"retry-after":"200","content-type":"application/json; charset=utf-8","content-length":"2","date":"Sat, 26 Dec 2026 08:39:20 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{}}},"voided":null,"changes":[],"fresh_reads":{}}',1.79827435996015882494e+09);
INSERT INTO "operations" VALUES('op_66385606e593db07e2f09208e00f3_e9da17c76dc2','run_66385606e593db07e2f09208e00f3','charge','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/charge","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/charge (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66385606e5e5c374cc83662879a6d"],"watches":[],"lookup":null,"handler":{"connector":"other","params":{"url":null,"path":"/undo-charge","method":"POST","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','ba08852a689edf77d8fca52217fb47f02f397cd861268ed2ecc3d3abfcfb650c','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79827435996015882494e+09);
INSERT INTO "operations" VALUES('op_66385606e593db07e2f09208e00f3_e9da17c76dc2_undo','run_66385606e593db07e2f09208e00f3','charge','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/undo-charge","headers":{},"bodies":[null],"where":"http://shop.invalid/undo-charge (other)","text":"","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66385606e5e5c374cc83662879a6d"],"watches":[],"lookup":null,"handler":null,"undoes":{"operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2","result":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"rank":2,"only_a_notice":false,"problem":""},"child":null,"launched_by":null}','42941fb2581994edbea365abd32b43ca8124ea96d70df52df723d96f26803699','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:39:20 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79827435998075866696e+09);
INSERT INTO "operations" VALUES('op_66385606e593db07e2f09208e00f3_097b833c8936','run_66385606e593db07e2f09208e00f3','ship','failed','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/ship","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/ship (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66385606e5e5c374cc83662879a6d"],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','d7bca6a6fa7df5867d12732f67e879fac7bb23aafe00e5cd862d5899565b9b9c','{"sent":1,"failures":1,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"voided":null,"changes":[],"fresh_reads":{}}',1.79827435998075866696e+09);
INSERT INTO "operations" VALUES('op_663856071091798a79166ac46fe1e_4391e6ad96d3','run_663856071091798a79166ac46fe1e','act','pending','{"call":{"connector":null,"target":"rotate","method":"CALL","path":"","headers":{},"bodies":[null],"where":"rotate","text":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}","mentions":[],"lane":"callers","rate_limits":[]},"is_write":true,"definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","timeout":86400.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66385607111afbcbea393d1cde456"],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','1b74294e0713a390dfa5193cec6371bdc26772a4aa87dd1363c090e9226580cd','{"sent":0,"failures":0,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79827436012629866598e+09);
CREATE TABLE outbox (
	id TEXT NOT NULL, 
	receiver TEXT NOT NULL, 
	type TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE requests (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	policy TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	intent TEXT NOT NULL, 
	question TEXT NOT NULL, 
	ballot TEXT NOT NULL, 
	progress TEXT, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	closed_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "requests" VALUES('req_66385606c0ab4b77ed68215495744','run_66385606bfb20063a020b0b94a78f',1,'pending','default','f300621d979d651c0092871084e495993b95fc2f04cc5a33ac5f249e9051559a','{"run":"run_66385606bfb20063a020b0b94a78f","step":"review","step_run":"run_66385606bfb20063a020b0b94a78f-1","state_version":0,"definition_hash":"a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["publish"],"values":{},"watched":{},"actions":[{"step":"publish","operation_id":"op_66385606bfb20063a020b0b94a78f_88273a824706","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/publish (other)","headers":{"Content-Type":"application/json"},"text":"{\n  \"text\": \"周报\"\n}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798274359.7510614,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.79827435975106143944e+09,1.79836075975106143951e+09,NULL);
INSERT INTO "requests" VALUES('req_66385606c7adba990aa9f7026f9df','run_66385606c76d64b9ceb046f760e0d',1,'approved','default','d429e487b1fe57a279f48f699d4fbc167bc99bf67f036c573039b31322e07080','{"run":"run_66385606c76d64b9ceb046f760e0d","step":"review","step_run":"run_66385606c76d64b9ceb046f760e0d-1","state_version":0,"definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["notify"],"values":{},"watched":{},"actions":[{"step":"notify","operation_id":"op_66385606c76d64b9ceb046f760e0d_894d35c1db3e","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/notify (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true,"notes":"看过了"},"note":"看过了","nonce":null,"at":1798274359.8260462}],"stage":0,"stage_began_at":1798274359.7851334,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"unknown","steps":{"op_66385606c76d64b9ceb046f760e0d_894d35c1db3e":["notify","unknown"]},"problem":"[500] Internal Server Error"}',1.79827435978513336181e+09,1.79836075978513336174e+09,1.79827435982604622835e+09);
INSERT INTO "requests" VALUES('req_66385606e5e5c374cc83662879a6d','run_66385606e593db07e2f09208e00f3',1,'approved','default','f9aca36eb0399bb585e46e2232b45b44fd4f7f0b044bb6dd8c0a42eedfd6615b','{"run":"run_66385606e593db07e2f09208e00f3","step":"review","step_run":"run_66385606e593db07e2f09208e00f3-1","state_version":0,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["reserve","charge","ship"],"values":{},"watched":{},"actions":[{"step":"reserve","operation_id":"op_66385606e593db07e2f09208e00f3_701f2e8d384a","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/reserve (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shop.invalid/undo-reserve (other)","conditional":false,"repeated":false},{"step":"charge","operation_id":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/charge (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shop.invalid/undo-charge (other)","conditional":false,"repeated":false},{"step":"ship","operation_id":"op_66385606e593db07e2f09208e00f3_097b833c8936","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/ship (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":null,"at":1798274359.944985}],"stage":0,"stage_began_at":1798274359.9086223,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"running","steps":{"op_66385606e593db07e2f09208e00f3_097b833c8936":["ship","failed"],"op_66385606e593db07e2f09208e00f3_e9da17c76dc2":["charge","undone"],"op_66385606e593db07e2f09208e00f3_701f2e8d384a":["reserve","succeeded"]},"problem":""}',1.79827435990862226486e+09,1.79836075990862226487e+09,1.7982743599449849129e+09);
INSERT INTO "requests" VALUES('req_66385607111afbcbea393d1cde456','run_663856071091798a79166ac46fe1e',1,'approved','default','56aea5054c496e3f26df60bf59bb7cfa5980d423e6ae74e2cf73fad2ea2a7458','{"run":"run_663856071091798a79166ac46fe1e","step":"review","step_run":"run_663856071091798a79166ac46fe1e-1","state_version":0,"definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"a68d4e63d07775894ce740e3015f2c2210ba6dbf27a34e5ae9928522a9b5d82b","covered_steps":["act"],"values":{"inputs":{"token":"[secret 2d010f91182d5528ac04fb40d48f79de]"}},"watched":{},"actions":[{"step":"act","operation_id":"op_663856071091798a79166ac46fe1e_4391e6ad96d3","summary":"","connector":null,"target":"rotate","method":"CALL","where":"rotate","headers":{},"text":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"rotate","requester":"agent","title":"Refund A1?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":null,"at":1798274360.1262987}],"stage":0,"stage_began_at":1798274360.0746264,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"unclaimed","steps":{},"problem":""}',1.79827436007462644574e+09,1.79836076007462644576e+09,1.79827436012629866598e+09);
CREATE TABLE runs (
	id TEXT NOT NULL, 
	workflow_id TEXT NOT NULL, 
	definition_hash TEXT NOT NULL, 
	status TEXT NOT NULL, 
	outcome TEXT, 
	error TEXT, 
	started_by TEXT NOT NULL, 
	triggered_by TEXT NOT NULL, 
	idempotency_key TEXT, 
	body_hash TEXT, 
	concurrency_key TEXT, 
	checkpoint TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	started_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	pruned_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('run_66385606bfb20063a020b0b94a78f','waiting','a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{},"variables":{},"cursor":{"step":{"guard":true,"position":1}},"positions":1,"live":{"1":{"position":1,"name":"review","type":"waitForApproval","status":"waiting_for_input","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798274359.7510614,"finished_at":null}},"choices":{},"reads":{},"grants":[],"asking":{"step":"review","request_id":"req_66385606c0ab4b77ed68215495744","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',1,1.79827435975106143944e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_66385606c76d64b9ceb046f760e0d','doubtful','8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9','waiting',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-26T08:39:19.826Z","channel":"api"}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"notify","type":"http","status":"waiting","input":{"method":"POST","url":"http://shop.invalid/notify (other)","body":"{}"},"output":null,"error":null,"withheld":false,"operation":"op_66385606c76d64b9ceb046f760e0d_894d35c1db3e","started_at":1798274359.8260462,"finished_at":null}},"choices":{},"reads":{},"grants":[{"step":"review","step_run":"run_66385606c76d64b9ceb046f760e0d-1","request_id":"req_66385606c7adba990aa9f7026f9df","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_66385606c7adba990aa9f7026f9df":{"result":"unknown","steps":{"op_66385606c76d64b9ceb046f760e0d_894d35c1db3e":["notify","unknown"]},"problem":"[500] Internal Server Error"}},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',3,1.79827435978513336181e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_66385606e593db07e2f09208e00f3','saga','1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43','running',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-26T08:39:19.944Z","channel":"api"}},"reserve":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}}},"charge":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}}},"ship":{"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}}}},"variables":{},"cursor":{"at":3,"step":{"guard":true,"position":4,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"fallback":{}}},"positions":4,"live":{},"choices":{},"reads":{},"grants":[{"step":"review","step_run":"run_66385606e593db07e2f09208e00f3-1","request_id":"req_66385606e5e5c374cc83662879a6d","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_66385606e5e5c374cc83662879a6d":{"result":"running","steps":{"op_66385606e593db07e2f09208e00f3_097b833c8936":["ship","failed"],"op_66385606e593db07e2f09208e00f3_e9da17c76dc2":["charge","undone"],"op_66385606e593db07e2f09208e00f3_701f2e8d384a":["reserve","succeeded"]},"problem":""}},"cards_to_save":[],"compensations":2,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":{"status":"failed","outcome":"failed","error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"compensate":true,"forced":false},"outputs":null,"not_undone":[],"restored":null}',7,1.79827435990862226486e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663856071091798a79166ac46fe1e','action:rotate','51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3','running',NULL,NULL,'agent','approval',NULL,NULL,NULL,'{"inputs":{"token":"[secret 2d010f91182d5528ac04fb40d48f79de]"},"metadata":{"title":"Refund A1?","message":"","secret":["token"],"policy":null,"editable":[]},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-26T08:39:20.126Z","channel":"api"}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"act","type":"claim","status":"running","input":{"method":"CALL","url":"rotate","body":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}"},"output":null,"error":null,"withheld":false,"operation":"op_663856071091798a79166ac46fe1e_4391e6ad96d3","started_at":1798274360.1262987,"finished_at":null}},"choices":{},"reads":{},"grants":[{"step":"review","step_run":"run_663856071091798a79166ac46fe1e-1","request_id":"req_66385607111afbcbea393d1cde456","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_66385607111afbcbea393d1cde456":{"result":"unclaimed","steps":{},"problem":""}},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',2,1.79827436007462644574e+09,NULL,NULL);
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	person TEXT NOT NULL, 
	method TEXT NOT NULL, 
	account TEXT, 
	credentials TEXT NOT NULL, 
	authenticated_at DOUBLE, 
	address TEXT NOT NULL, 
	browser TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE sign_in_trips (
	digest TEXT NOT NULL, 
	way_back TEXT NOT NULL, 
	again BOOLEAN NOT NULL, 
	began_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE step_runs (
	run_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (run_id, position)
);
INSERT INTO "step_runs" VALUES('run_66385606c76d64b9ceb046f760e0d',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798274359.7851334,"finished_at":1798274359.8260462}');
INSERT INTO "step_runs" VALUES('run_66385606e593db07e2f09208e00f3',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798274359.9086223,"finished_at":1798274359.944985}');
INSERT INTO "step_runs" VALUES('run_66385606e593db07e2f09208e00f3',2,'{"position":2,"name":"reserve","type":"http","status":"completed","input":{"method":"POST","url":"http://shop.invalid/reserve (other)","body":"{}"},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"withheld":false,"operation":"op_66385606e593db07e2f09208e00f3_701f2e8d384a","started_at":1798274359.944985,"finished_at":1798274359.9601588}');
INSERT INTO "step_runs" VALUES('run_66385606e593db07e2f09208e00f3',3,'{"position":3,"name":"charge","type":"http","status":"completed","input":{"method":"POST","url":"http://shop.invalid/charge (other)","body":"{}"},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"withheld":false,"operation":"op_66385606e593db07e2f09208e00f3_e9da17c76dc2","started_at":1798274359.9601588,"finished_at":1798274359.9807587}');
INSERT INTO "step_runs" VALUES('run_66385606e593db07e2f09208e00f3',4,'{"position":4,"name":"ship","type":"http","status":"failed","input":{"method":"POST","url":"http://shop.invalid/ship (other)","body":"{}"},"output":null,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:39:19 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"withheld":false,"operation":"op_66385606e593db07e2f09208e00f3_097b833c8936","started_at":1798274359.9807587,"finished_at":1798274359.997229}');
INSERT INTO "step_runs" VALUES('run_663856071091798a79166ac46fe1e',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Refund A1?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798274360.0746264,"finished_at":1798274360.1262987}');
CREATE TABLE switches (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "switches" VALUES('policies','{"default":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69 None None"}');
CREATE TABLE windows (
	name TEXT NOT NULL, 
	times TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE work (
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	due_at DOUBLE NOT NULL, 
	owner BIGINT, 
	attempts INTEGER NOT NULL, 
	wanted_at DOUBLE, 
	PRIMARY KEY (kind, subject)
);
INSERT INTO "work" VALUES('request','req_66385606c0ab4b77ed68215495744','request',1.79836075975106143951e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('operation','op_66385606e593db07e2f09208e00f3_701f2e8d384a_undo','connector:other',1.79827456003749847415e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('lookup','op_663856071091798a79166ac46fe1e_4391e6ad96d3','lookup',1.798360760126298666e+09,NULL,0,NULL);
CREATE INDEX audit_by_run ON audit (run_id, seq);
CREATE INDEX cases_by_run ON cases (run_id);
CREATE INDEX cases_by_state ON cases (state, opened_at);
CREATE INDEX delegations_by_end ON delegations (ends_at);
CREATE INDEX deliveries_by_request ON deliveries (request_id);
CREATE INDEX failed_deliveries ON deliveries (request_id) WHERE state = 'failed';
CREATE INDEX operations_by_run ON operations (run_id);
CREATE INDEX pending_requests_by_policy ON requests (policy, id) WHERE state = 'pending';
CREATE UNIQUE INDEX requests_by_run ON requests (run_id, version);
CREATE INDEX live_runs ON runs (id) WHERE finished_at IS NULL;
CREATE INDEX unsuccessful_runs ON runs (id) WHERE outcome <> 'succeeded';
CREATE INDEX live_runs_by_caller ON runs (started_by) WHERE finished_at IS NULL;
CREATE INDEX live_runs_by_group ON runs (concurrency_key) WHERE concurrency_key IS NOT NULL AND finished_at IS NULL;
CREATE UNIQUE INDEX runs_by_idempotency_key ON runs (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_to_prune ON runs (finished_at, id) WHERE finished_at IS NOT NULL AND pruned_at IS NULL;
CREATE INDEX runs_by_workflow ON runs (workflow_id, id);
CREATE INDEX sessions_by_person ON sessions (person);
CREATE INDEX sign_in_trips_by_age ON sign_in_trips (began_at);
CREATE INDEX nonces_by_age ON nonces (used_at);
CREATE INDEX work_by_due_time ON work (due_at);
CREATE INDEX work_by_owner ON work (owner) WHERE owner IS NOT NULL;
COMMIT;
