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
INSERT INTO "audit" VALUES(1,'run.started','run_66387b43bd39175f1cdeb70276d04','{"at":"2026-12-26T11:25:55.817Z","kind":"run.started","run":"run_66387b43bd39175f1cdeb70276d04","caller":"agent","workflow":"waiting","definition_hash":"a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec","requesters":[]}','a4394b98d5d2e706cb7d1f41ee5251a1fcb6ec2e6ea775c063d2380e8706af4b');
INSERT INTO "audit" VALUES(2,'request.opened','run_66387b43bd39175f1cdeb70276d04','{"at":"2026-12-26T11:25:55.817Z","kind":"request.opened","run":"run_66387b43bd39175f1cdeb70276d04","request":"req_66387b43bdbad48e689807c08b373","step":"review","fingerprint":"3ba93d65a3ce415e1af4b3cd5355fac831eff00e68780910eadae1a69fee9b19","policy":"default","expires_at":"2026-12-27T11:25:55.817Z","requesters":[],"changes":[]}','d7bf77a475ecf1e9725a1a3a2467a7574bc24eae23dc7c650c8a32e2c211c20f');
INSERT INTO "audit" VALUES(3,'card.posted','run_66387b43bd39175f1cdeb70276d04','{"at":"2026-12-26T11:25:55.833Z","kind":"card.posted","run":"run_66387b43bd39175f1cdeb70276d04","request":"req_66387b43bdbad48e689807c08b373","to":"slack:C0OPS","problem":null}','a32be71650c56d121e965bedce4d0bb5c576e4f3decb58599a5886b7dc1e72d7');
INSERT INTO "audit" VALUES(4,'run.started','run_66387b43c193e0e47bbf8e3b4efd0','{"at":"2026-12-26T11:25:55.836Z","kind":"run.started","run":"run_66387b43c193e0e47bbf8e3b4efd0","caller":"agent","workflow":"doubtful","definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","requesters":[]}','573eb152044ac77193e76813c3916679b04401e7fc177c6128dab67538d4c33b');
INSERT INTO "audit" VALUES(5,'request.opened','run_66387b43c193e0e47bbf8e3b4efd0','{"at":"2026-12-26T11:25:55.836Z","kind":"request.opened","run":"run_66387b43c193e0e47bbf8e3b4efd0","request":"req_66387b43c1c17b636764c98d1e52e","step":"review","fingerprint":"6bd1b586894f3b473b1eed2e139ea254ed97d7e4487f3be2f59c423513c6a2c4","policy":"default","expires_at":"2026-12-27T11:25:55.836Z","requesters":[],"changes":[]}','618b6e74bc0ccc2e0cd62eea09d5ae666aa71da50b5f8512669acec5f1da71be');
INSERT INTO "audit" VALUES(6,'card.posted','run_66387b43c193e0e47bbf8e3b4efd0','{"at":"2026-12-26T11:25:55.844Z","kind":"card.posted","run":"run_66387b43c193e0e47bbf8e3b4efd0","request":"req_66387b43c1c17b636764c98d1e52e","to":"slack:C0OPS","problem":null}','9b8fe394ab21483110397e9fa6c07fe3b2cbe5b79efaeaba57aa6d898e2d10a3');
INSERT INTO "audit" VALUES(7,'request.approved','run_66387b43c193e0e47bbf8e3b4efd0','{"at":"2026-12-26T11:25:55.875Z","kind":"request.approved","run":"run_66387b43c193e0e47bbf8e3b4efd0","request":"req_66387b43c1c17b636764c98d1e52e","step":"review","fingerprint":"6bd1b586894f3b473b1eed2e139ea254ed97d7e4487f3be2f59c423513c6a2c4","policy":"default","expires_at":"2026-12-27T11:25:55.836Z","definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e","summary":"","method":"POST","where":"http://shop.invalid/notify (other)"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"看过了","problem":null}','d053141aff0ec8e6f25978430b144ed1bf8b7864896da5d7ea33b92ce9b9cdc5');
INSERT INTO "audit" VALUES(8,'operation.recorded','run_66387b43c193e0e47bbf8e3b4efd0','{"at":"2026-12-26T11:25:55.875Z","kind":"operation.recorded","run":"run_66387b43c193e0e47bbf8e3b4efd0","operation":"op_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e","step":"notify","intent_hash":"8e9738a6e6c81be43818ab8ec0001d86db26e2340e250342ba61968e327e378a","method":"POST","where":"http://shop.invalid/notify (other)","approvals":["req_66387b43c1c17b636764c98d1e52e"]}','377d23f25961863f65e05114e002af103b139da0ed6478a8634e20dbd593a1b5');
INSERT INTO "audit" VALUES(9,'operation.sending','run_66387b43c193e0e47bbf8e3b4efd0','{"at":"2026-12-26T11:25:55.875Z","kind":"operation.sending","run":"run_66387b43c193e0e47bbf8e3b4efd0","operation":"op_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e","step":"notify","tries":1}','9c3e2866bd516abc0ba739a00cb6df9628c8987c76f6936c378afa9dbfb131f2');
INSERT INTO "audit" VALUES(10,'operation.unknown','run_66387b43c193e0e47bbf8e3b4efd0','{"at":"2026-12-26T11:25:55.894Z","kind":"operation.unknown","run":"run_66387b43c193e0e47bbf8e3b4efd0","operation":"op_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e","step":"notify","tries":1,"status":500,"problem":"[500] Internal Server Error"}','816dc91cecd95c3edeb4b51d50168704482e883478041b5d6b78e511083c2a7d');
INSERT INTO "audit" VALUES(11,'case.opened','run_66387b43c193e0e47bbf8e3b4efd0','{"at":"2026-12-26T11:25:55.894Z","kind":"case.opened","run":"run_66387b43c193e0e47bbf8e3b4efd0","case":"case_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e","step":"notify","why":"unknown","version":1}','a13ca40b7cb9ffe77a9177d5803e63204aa1b802b89469f91a3654f93b3aee3b');
INSERT INTO "audit" VALUES(12,'run.started','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.940Z","kind":"run.started","run":"run_66387b43db21291285d761f34f39b","caller":"agent","workflow":"saga","definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","requesters":[]}','8ed377e43662ec71c4efe02326f7a009a7f8429da367121e51b6cb745ef724ae');
INSERT INTO "audit" VALUES(13,'request.opened','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.940Z","kind":"request.opened","run":"run_66387b43db21291285d761f34f39b","request":"req_66387b43db884aea69e09b6bc2095","step":"review","fingerprint":"fe8baf3d006de9f3a1ee5d0529c9a4b3aa24450857ef2f21aa3e048635030375","policy":"default","expires_at":"2026-12-27T11:25:55.940Z","requesters":[],"changes":[]}','5478d3c961a26e100778d82b154f8cadd3b207b24b73f5a7602809f7fdf00c36');
INSERT INTO "audit" VALUES(14,'card.posted','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.951Z","kind":"card.posted","run":"run_66387b43db21291285d761f34f39b","request":"req_66387b43db884aea69e09b6bc2095","to":"slack:C0OPS","problem":null}','0edc2d6ad0aa1d02b66dd070fc782658d8df8456f7972c0911014ea90e24dbef');
INSERT INTO "audit" VALUES(15,'request.approved','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.975Z","kind":"request.approved","run":"run_66387b43db21291285d761f34f39b","request":"req_66387b43db884aea69e09b6bc2095","step":"review","fingerprint":"fe8baf3d006de9f3a1ee5d0529c9a4b3aa24450857ef2f21aa3e048635030375","policy":"default","expires_at":"2026-12-27T11:25:55.940Z","definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a","summary":"","method":"POST","where":"http://shop.invalid/reserve (other)"},{"operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2","summary":"","method":"POST","where":"http://shop.invalid/charge (other)"},{"operation":"op_66387b43db21291285d761f34f39b_097b833c8936","summary":"","method":"POST","where":"http://shop.invalid/ship (other)"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"","problem":null}','14b07409c57fab850aba282a9e9506728c5e751fa83346e590125cf106c717e9');
INSERT INTO "audit" VALUES(16,'operation.recorded','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.975Z","kind":"operation.recorded","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a","step":"reserve","intent_hash":"be62fe0690ec1204024fe46e92b80d45cc0552a25b7a0f796a6c1451501d81c6","method":"POST","where":"http://shop.invalid/reserve (other)","approvals":["req_66387b43db884aea69e09b6bc2095"]}','930b9041932ee388454f06f617603944df160c5fa95a554c3f534cc15fa8579c');
INSERT INTO "audit" VALUES(17,'operation.sending','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.975Z","kind":"operation.sending","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a","step":"reserve","tries":1}','54f2c0e1a31511cda076d1b64b7473841a30e5470153f75aa75075c2587fbe52');
INSERT INTO "audit" VALUES(18,'operation.succeeded','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.983Z","kind":"operation.succeeded","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a","step":"reserve","tries":1,"status":200,"problem":null}','61fc98f2675e95de4416770afd9f69b62344bb4fec26102b32d9f8c26ed69d9d');
INSERT INTO "audit" VALUES(19,'operation.registered','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.983Z","kind":"operation.registered","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a_undo","step":"reserve","intent_hash":"c66616009a5ce7014bc14fb5239e705045660847c44bf53f792a457c9fb7bf4d","method":"POST","where":"http://shop.invalid/undo-reserve (other)","approvals":["req_66387b43db884aea69e09b6bc2095"]}','c9aa7ebe5b9eacd2ca731677793ac4c9325e3d09d2d7fb63d9a218d122fc9e52');
INSERT INTO "audit" VALUES(20,'operation.recorded','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.983Z","kind":"operation.recorded","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2","step":"charge","intent_hash":"ba08852a689edf77d8fca52217fb47f02f397cd861268ed2ecc3d3abfcfb650c","method":"POST","where":"http://shop.invalid/charge (other)","approvals":["req_66387b43db884aea69e09b6bc2095"]}','2f749fa7103cfc34091b9211a283f60b0610c82cd66845a2717ae09b42ad5f85');
INSERT INTO "audit" VALUES(21,'operation.sending','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.983Z","kind":"operation.sending","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2","step":"charge","tries":1}','9f5508b6de2123a51b1de3a6dd4ac420bc83bffca654fcbae71a0ac3ae7f8acf');
INSERT INTO "audit" VALUES(22,'operation.succeeded','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.992Z","kind":"operation.succeeded","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2","step":"charge","tries":1,"status":200,"problem":null}','292d372e7f50e5072baf299e2aaceffc99e6069e42f3982d60adea1438b71771');
INSERT INTO "audit" VALUES(23,'operation.registered','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.992Z","kind":"operation.registered","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2_undo","step":"charge","intent_hash":"42941fb2581994edbea365abd32b43ca8124ea96d70df52df723d96f26803699","method":"POST","where":"http://shop.invalid/undo-charge (other)","approvals":["req_66387b43db884aea69e09b6bc2095"]}','8baf3a41de46ec59f2f5d349a4a413166b0471b074f4889772a2502c85a5828c');
INSERT INTO "audit" VALUES(24,'operation.recorded','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.992Z","kind":"operation.recorded","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_097b833c8936","step":"ship","intent_hash":"d7bca6a6fa7df5867d12732f67e879fac7bb23aafe00e5cd862d5899565b9b9c","method":"POST","where":"http://shop.invalid/ship (other)","approvals":["req_66387b43db884aea69e09b6bc2095"]}','914847395385517d1f05083e38d920968a321b4504112b3cf8bcdea33ee94e68');
INSERT INTO "audit" VALUES(25,'operation.sending','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:55.992Z","kind":"operation.sending","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_097b833c8936","step":"ship","tries":1}','6c0c562f5dc8c0eea26f26b2e5192eef24db8a78b24ae0a2d5abb26bf7be84e3');
INSERT INTO "audit" VALUES(26,'operation.failed','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:56.011Z","kind":"operation.failed","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_097b833c8936","step":"ship","tries":1,"status":422,"problem":"[422] Unprocessable Entity"}','2d22279b44b285c6ae8ee9190440076ba52752a3f44f51af31bdac015223d9e5');
INSERT INTO "audit" VALUES(27,'operation.pending','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:56.011Z","kind":"operation.pending","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2_undo","step":"charge","tries":0}','20c3bd39e195cf4ce6f55ea644c39ca13418f9ce48ce93eecc812863478ba835');
INSERT INTO "audit" VALUES(28,'operation.sending','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:56.023Z","kind":"operation.sending","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2_undo","step":"charge","tries":1}','399efb605f317e92cfd27c74ddfb304ca90b64e707c199fd9c704080fe434093');
INSERT INTO "audit" VALUES(29,'operation.succeeded','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:56.032Z","kind":"operation.succeeded","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2_undo","step":"charge","tries":1,"status":200,"problem":null}','e1813ac6443135c37eb2d7dfaa973b356c317f12ac131d484b76ed4f9c081a35');
INSERT INTO "audit" VALUES(30,'operation.pending','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:56.032Z","kind":"operation.pending","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a_undo","step":"reserve","tries":0}','873256ae78a5ec6cff336c08a9a049589e580fa3c94136e7bcdff4d4820cca80');
INSERT INTO "audit" VALUES(31,'operation.sending','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:56.040Z","kind":"operation.sending","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a_undo","step":"reserve","tries":1}','ca63149aad776459391b7c4657528fbe762f5f669347fef64bf6354f43e589a6');
INSERT INTO "audit" VALUES(32,'operation.pending','run_66387b43db21291285d761f34f39b','{"at":"2026-12-26T11:25:56.049Z","kind":"operation.pending","run":"run_66387b43db21291285d761f34f39b","operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a_undo","step":"reserve","tries":1,"status":503,"problem":"[503] Service Unavailable"}','dd1139818b7a2d7a296ab56592eb9693774b6192b3f239fcaa6b19c911721ead');
INSERT INTO "audit" VALUES(33,'run.started','run_66387b43fc7649b52b4b4e908d036','{"at":"2026-12-26T11:25:56.069Z","kind":"run.started","run":"run_66387b43fc7649b52b4b4e908d036","caller":"agent","workflow":"action:rotate","definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","requesters":[]}','65b7366d1ffcefca5e558b8bbad6d1df49e6023000197e973aec430d114fdf05');
INSERT INTO "audit" VALUES(34,'request.opened','run_66387b43fc7649b52b4b4e908d036','{"at":"2026-12-26T11:25:56.069Z","kind":"request.opened","run":"run_66387b43fc7649b52b4b4e908d036","request":"req_66387b43fcd54fdc3190e56110c50","step":"review","fingerprint":"933e16582afbfdedfed28818daccf070c52a13ef95a8769fa3253f5a9bdfd809","policy":"default","expires_at":"2026-12-27T11:25:56.069Z","requesters":[],"changes":[]}','8da379bf7ea710aaaf37a87dd31567e3ecf9a9d232928ace5139b34d9b080a5d');
INSERT INTO "audit" VALUES(35,'card.posted','run_66387b43fc7649b52b4b4e908d036','{"at":"2026-12-26T11:25:56.089Z","kind":"card.posted","run":"run_66387b43fc7649b52b4b4e908d036","request":"req_66387b43fcd54fdc3190e56110c50","to":"slack:C0OPS","problem":null}','dce7dbdc15199efbcec3b1b3a68e3e2ef853775168ed1a23d01579948f1f4135');
INSERT INTO "audit" VALUES(36,'request.approved','run_66387b43fc7649b52b4b4e908d036','{"at":"2026-12-26T11:25:56.110Z","kind":"request.approved","run":"run_66387b43fc7649b52b4b4e908d036","request":"req_66387b43fcd54fdc3190e56110c50","step":"review","fingerprint":"933e16582afbfdedfed28818daccf070c52a13ef95a8769fa3253f5a9bdfd809","policy":"default","expires_at":"2026-12-27T11:25:56.069Z","definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_66387b43fc7649b52b4b4e908d036_4391e6ad96d3","summary":"","method":"CALL","where":"rotate"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"","problem":null}','59c880fb5765b3679106d4f07c7b30f91f8e5cac44027ab59e1a61c8162c434f');
INSERT INTO "audit" VALUES(37,'operation.recorded','run_66387b43fc7649b52b4b4e908d036','{"at":"2026-12-26T11:25:56.110Z","kind":"operation.recorded","run":"run_66387b43fc7649b52b4b4e908d036","operation":"op_66387b43fc7649b52b4b4e908d036_4391e6ad96d3","step":"act","intent_hash":"1b74294e0713a390dfa5193cec6371bdc26772a4aa87dd1363c090e9226580cd","method":"CALL","where":"rotate","approvals":["req_66387b43fcd54fdc3190e56110c50"]}','2903371b230002071534102e1bdaa88ccc05d4cabb6c4e9b32cf5d18b5c04f05');
CREATE TABLE audit_head (
	id INTEGER NOT NULL, 
	seq BIGINT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit_head" VALUES(1,37,'2903371b230002071534102e1bdaa88ccc05d4cabb6c4e9b32cf5d18b5c04f05');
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
INSERT INTO "cases" VALUES('case_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e','run_66387b43c193e0e47bbf8e3b4efd0','open','unknown',1,'[]',1.7982843558941748142e+09);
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
INSERT INTO "deliveries" VALUES('req_66387b43bdbad48e689807c08b373-12697bb41ccd','req_66387b43bdbad48e689807c08b373','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798284355.832493","look":"8470ace3a43a271b"}',NULL,1.79828435581713485724e+09);
INSERT INTO "deliveries" VALUES('req_66387b43c1c17b636764c98d1e52e-b102872880a9','req_66387b43c1c17b636764c98d1e52e','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798284355.843249","look":"707e9ce29bbc0378"}',NULL,1.79828435583619666102e+09);
INSERT INTO "deliveries" VALUES('req_66387b43db884aea69e09b6bc2095-8bf99350bc6a','req_66387b43db884aea69e09b6bc2095','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798284355.950221","look":"09c7dd20244f028b"}',NULL,1.7982843559408447742e+09);
INSERT INTO "deliveries" VALUES('req_66387b43fcd54fdc3190e56110c50-db8a27be5499','req_66387b43fcd54fdc3190e56110c50','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798284356.088602","look":"d08a430123f4e24f"}',NULL,1.79828435606925439837e+09);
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
INSERT INTO "operations" VALUES('op_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e','run_66387b43c193e0e47bbf8e3b4efd0','notify','unknown','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/notify","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/notify (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66387b43c1c17b636764c98d1e52e"],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','8e9738a6e6c81be43818ab8ec0001d86db26e2340e250342ba61968e327e378a','{"sent":1,"failures":1,"part":0,"in_doubt":true,"looks":0,"has_case":true,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[500] Internal Server Error","details":{"status":500,"statusText":"Internal Server Error","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 11:25:55 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"voided":null,"changes":[],"fresh_reads":{}}',1.79828435587532758713e+09);
INSERT INTO "operations" VALUES('op_66387b43db21291285d761f34f39b_701f2e8d384a','run_66387b43db21291285d761f34f39b','reserve','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/reserve","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/reserve (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66387b43db884aea69e09b6bc2095"],"watches":[],"lookup":null,"handler":{"connector":"other","params":{"url":null,"path":"/undo-reserve","method":"POST","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','be62fe0690ec1204024fe46e92b80d45cc0552a25b7a0f796a6c1451501d81c6','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 11:25:55 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79828435597550106051e+09);
INSERT INTO "operations" VALUES('op_66387b43db21291285d761f34f39b_701f2e8d384a_undo','run_66387b43db21291285d761f34f39b','reserve','pending','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/undo-reserve","headers":{},"bodies":[null],"where":"http://shop.invalid/undo-reserve (other)","text":"","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66387b43db884aea69e09b6bc2095"],"watches":[],"lookup":null,"handler":null,"undoes":{"operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a","result":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 11:25:55 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"rank":1,"only_a_notice":false,"problem":""},"child":null,"launched_by":null}','c66616009a5ce7014bc14fb5239e705045660847c44bf53f792a457c9fb7bf4d','{"sent":1,"failures":1,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[503] Service Unavailable","details":{"status":503,"statusText":"Service Unavailable","headers":{"retry-after":"200","content-type":"application/json; charset=utf-8","content-length":"2","date":"Sat, 26 Dec 2026 11:25:56 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{}}},"voided":null,"changes":[],"fresh_reads":{}}',1.7982843559831371308e+09);
INSERT INTO "operations" VALUES('op_66387b43db21291285d761f34f39b_e9da17c76dc2','run_66387b43db21291285d761f34f39b','charge','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/charge","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/charge (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66387b43db884aea69e09b6bc2095"],"watches":[],"lookup":null,"handler":{"connector":"other","params":{"url":null,"path":"/undo-charge","method":"POST","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','ba08852a689edf77d8fca52217fb47f02f397cd861268ed2ecc3d3abfcfb650c','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 11:25:55 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.7982843559831371308e+09);
INSERT INTO "operations" VALUES('op_66387b43db21291285d761f34f39b_e9da17c76dc2_undo','run_66387b43db21291285d761f34f39b','charge','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/undo-charge","headers":{},"bodies":[null],"where":"http://shop.invalid/undo-charge (other)","text":"","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66387b43db884aea69e09b6bc2095"],"watches":[],"lookup":null,"handler":null,"undoes":{"operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2","result":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 11:25:55 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"rank":2,"only_a_notice":false,"problem":""},"child":null,"launched_by":null}','42941fb2581994edbea365abd32b43ca8124ea96d70df52df723d96f26803699','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 11:25:56 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79828435599262738226e+09);
INSERT INTO "operations" VALUES('op_66387b43db21291285d761f34f39b_097b833c8936','run_66387b43db21291285d761f34f39b','ship','failed','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/ship","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/ship (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66387b43db884aea69e09b6bc2095"],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','d7bca6a6fa7df5867d12732f67e879fac7bb23aafe00e5cd862d5899565b9b9c','{"sent":1,"failures":1,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 11:25:56 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"voided":null,"changes":[],"fresh_reads":{}}',1.79828435599262738226e+09);
INSERT INTO "operations" VALUES('op_66387b43fc7649b52b4b4e908d036_4391e6ad96d3','run_66387b43fc7649b52b4b4e908d036','act','pending','{"call":{"connector":null,"target":"rotate","method":"CALL","path":"","headers":{},"bodies":[null],"where":"rotate","text":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}","mentions":[],"lane":"callers","rate_limits":[]},"is_write":true,"definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","timeout":86400.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_66387b43fcd54fdc3190e56110c50"],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','1b74294e0713a390dfa5193cec6371bdc26772a4aa87dd1363c090e9226580cd','{"sent":0,"failures":0,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79828435611081218718e+09);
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
INSERT INTO "requests" VALUES('req_66387b43bdbad48e689807c08b373','run_66387b43bd39175f1cdeb70276d04',1,'pending','default','3ba93d65a3ce415e1af4b3cd5355fac831eff00e68780910eadae1a69fee9b19','{"run":"run_66387b43bd39175f1cdeb70276d04","step":"review","step_run":"run_66387b43bd39175f1cdeb70276d04-1","state_version":0,"definition_hash":"a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["publish"],"values":{},"watched":{},"actions":[{"step":"publish","operation_id":"op_66387b43bd39175f1cdeb70276d04_88273a824706","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/publish (other)","headers":{"Content-Type":"application/json"},"text":"{\n  \"text\": \"周报\"\n}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798284355.8171349,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.79828435581713485724e+09,1.79837075581713485717e+09,NULL);
INSERT INTO "requests" VALUES('req_66387b43c1c17b636764c98d1e52e','run_66387b43c193e0e47bbf8e3b4efd0',1,'approved','default','6bd1b586894f3b473b1eed2e139ea254ed97d7e4487f3be2f59c423513c6a2c4','{"run":"run_66387b43c193e0e47bbf8e3b4efd0","step":"review","step_run":"run_66387b43c193e0e47bbf8e3b4efd0-1","state_version":0,"definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["notify"],"values":{},"watched":{},"actions":[{"step":"notify","operation_id":"op_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/notify (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true,"notes":"看过了"},"note":"看过了","nonce":null,"at":1798284355.8753276}],"stage":0,"stage_began_at":1798284355.8361967,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"unknown","steps":{"op_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e":["notify","unknown"]},"problem":"[500] Internal Server Error"}',1.79828435583619666102e+09,1.79837075583619666104e+09,1.79828435587532758713e+09);
INSERT INTO "requests" VALUES('req_66387b43db884aea69e09b6bc2095','run_66387b43db21291285d761f34f39b',1,'approved','default','fe8baf3d006de9f3a1ee5d0529c9a4b3aa24450857ef2f21aa3e048635030375','{"run":"run_66387b43db21291285d761f34f39b","step":"review","step_run":"run_66387b43db21291285d761f34f39b-1","state_version":0,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["reserve","charge","ship"],"values":{},"watched":{},"actions":[{"step":"reserve","operation_id":"op_66387b43db21291285d761f34f39b_701f2e8d384a","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/reserve (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shop.invalid/undo-reserve (other)","conditional":false,"repeated":false},{"step":"charge","operation_id":"op_66387b43db21291285d761f34f39b_e9da17c76dc2","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/charge (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shop.invalid/undo-charge (other)","conditional":false,"repeated":false},{"step":"ship","operation_id":"op_66387b43db21291285d761f34f39b_097b833c8936","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/ship (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":null,"at":1798284355.975501}],"stage":0,"stage_began_at":1798284355.9408448,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"running","steps":{"op_66387b43db21291285d761f34f39b_097b833c8936":["ship","failed"],"op_66387b43db21291285d761f34f39b_e9da17c76dc2":["charge","undone"],"op_66387b43db21291285d761f34f39b_701f2e8d384a":["reserve","succeeded"]},"problem":""}',1.7982843559408447742e+09,1.79837075594084477422e+09,1.79828435597550106051e+09);
INSERT INTO "requests" VALUES('req_66387b43fcd54fdc3190e56110c50','run_66387b43fc7649b52b4b4e908d036',1,'approved','default','933e16582afbfdedfed28818daccf070c52a13ef95a8769fa3253f5a9bdfd809','{"run":"run_66387b43fc7649b52b4b4e908d036","step":"review","step_run":"run_66387b43fc7649b52b4b4e908d036-1","state_version":0,"definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"a68d4e63d07775894ce740e3015f2c2210ba6dbf27a34e5ae9928522a9b5d82b","covered_steps":["act"],"values":{"inputs":{"token":"[secret 2d010f91182d5528ac04fb40d48f79de]"}},"watched":{},"actions":[{"step":"act","operation_id":"op_66387b43fc7649b52b4b4e908d036_4391e6ad96d3","summary":"","connector":null,"target":"rotate","method":"CALL","where":"rotate","headers":{},"text":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"rotate","requester":"agent","title":"Refund A1?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":null,"at":1798284356.1108122}],"stage":0,"stage_began_at":1798284356.0692544,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"unclaimed","steps":{},"problem":""}',1.79828435606925439837e+09,1.7983707560692543983e+09,1.79828435611081218718e+09);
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
INSERT INTO "runs" VALUES('run_66387b43bd39175f1cdeb70276d04','waiting','a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{},"variables":{},"cursor":{"step":{"guard":true,"position":1}},"positions":1,"live":{"1":{"position":1,"name":"review","type":"waitForApproval","status":"waiting_for_input","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798284355.8171349,"finished_at":null}},"choices":{},"reads":{},"grants":[],"asking":{"step":"review","request_id":"req_66387b43bdbad48e689807c08b373","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',1,1.79828435581713485724e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_66387b43c193e0e47bbf8e3b4efd0','doubtful','8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9','waiting',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-26T11:25:55.875Z","channel":"api"}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"notify","type":"http","status":"waiting","input":{"method":"POST","url":"http://shop.invalid/notify (other)","body":"{}"},"output":null,"error":null,"withheld":false,"operation":"op_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e","started_at":1798284355.8753276,"finished_at":null}},"choices":{},"reads":{},"grants":[{"step":"review","step_run":"run_66387b43c193e0e47bbf8e3b4efd0-1","request_id":"req_66387b43c1c17b636764c98d1e52e","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_66387b43c1c17b636764c98d1e52e":{"result":"unknown","steps":{"op_66387b43c193e0e47bbf8e3b4efd0_894d35c1db3e":["notify","unknown"]},"problem":"[500] Internal Server Error"}},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',3,1.79828435583619666102e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_66387b43db21291285d761f34f39b','saga','1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43','running',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-26T11:25:55.975Z","channel":"api"}},"reserve":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 11:25:55 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}}},"charge":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 11:25:55 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}}},"ship":{"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 11:25:56 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}}}},"variables":{},"cursor":{"at":3,"step":{"guard":true,"position":4,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 11:25:56 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"fallback":{}}},"positions":4,"live":{},"choices":{},"reads":{},"grants":[{"step":"review","step_run":"run_66387b43db21291285d761f34f39b-1","request_id":"req_66387b43db884aea69e09b6bc2095","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_66387b43db884aea69e09b6bc2095":{"result":"running","steps":{"op_66387b43db21291285d761f34f39b_097b833c8936":["ship","failed"],"op_66387b43db21291285d761f34f39b_e9da17c76dc2":["charge","undone"],"op_66387b43db21291285d761f34f39b_701f2e8d384a":["reserve","succeeded"]},"problem":""}},"cards_to_save":[],"compensations":2,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":{"status":"failed","outcome":"failed","error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 11:25:56 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"compensate":true,"forced":false},"outputs":null,"not_undone":[],"restored":null}',7,1.7982843559408447742e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_66387b43fc7649b52b4b4e908d036','action:rotate','51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3','running',NULL,NULL,'agent','approval',NULL,NULL,NULL,'{"inputs":{"token":"[secret 2d010f91182d5528ac04fb40d48f79de]"},"metadata":{"title":"Refund A1?","message":"","secret":["token"],"policy":null,"editable":[]},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-26T11:25:56.110Z","channel":"api"}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"act","type":"claim","status":"running","input":{"method":"CALL","url":"rotate","body":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}"},"output":null,"error":null,"withheld":false,"operation":"op_66387b43fc7649b52b4b4e908d036_4391e6ad96d3","started_at":1798284356.1108122,"finished_at":null}},"choices":{},"reads":{},"grants":[{"step":"review","step_run":"run_66387b43fc7649b52b4b4e908d036-1","request_id":"req_66387b43fcd54fdc3190e56110c50","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_66387b43fcd54fdc3190e56110c50":{"result":"unclaimed","steps":{},"problem":""}},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',2,1.79828435606925439837e+09,NULL,NULL);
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
INSERT INTO "step_runs" VALUES('run_66387b43c193e0e47bbf8e3b4efd0',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798284355.8361967,"finished_at":1798284355.8753276}');
INSERT INTO "step_runs" VALUES('run_66387b43db21291285d761f34f39b',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798284355.9408448,"finished_at":1798284355.975501}');
INSERT INTO "step_runs" VALUES('run_66387b43db21291285d761f34f39b',2,'{"position":2,"name":"reserve","type":"http","status":"completed","input":{"method":"POST","url":"http://shop.invalid/reserve (other)","body":"{}"},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 11:25:55 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"withheld":false,"operation":"op_66387b43db21291285d761f34f39b_701f2e8d384a","started_at":1798284355.975501,"finished_at":1798284355.9831371}');
INSERT INTO "step_runs" VALUES('run_66387b43db21291285d761f34f39b',3,'{"position":3,"name":"charge","type":"http","status":"completed","input":{"method":"POST","url":"http://shop.invalid/charge (other)","body":"{}"},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 11:25:55 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"withheld":false,"operation":"op_66387b43db21291285d761f34f39b_e9da17c76dc2","started_at":1798284355.9831371,"finished_at":1798284355.9926274}');
INSERT INTO "step_runs" VALUES('run_66387b43db21291285d761f34f39b',4,'{"position":4,"name":"ship","type":"http","status":"failed","input":{"method":"POST","url":"http://shop.invalid/ship (other)","body":"{}"},"output":null,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 11:25:56 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"withheld":false,"operation":"op_66387b43db21291285d761f34f39b_097b833c8936","started_at":1798284355.9926274,"finished_at":1798284356.0110574}');
INSERT INTO "step_runs" VALUES('run_66387b43fc7649b52b4b4e908d036',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Refund A1?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798284356.0692544,"finished_at":1798284356.1108122}');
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
INSERT INTO "work" VALUES('request','req_66387b43bdbad48e689807c08b373','request',1.79837075581713485717e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('operation','op_66387b43db21291285d761f34f39b_701f2e8d384a_undo','connector:other',1.79828455604927611353e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('lookup','op_66387b43fc7649b52b4b4e908d036_4391e6ad96d3','lookup',1.79837075611081218719e+09,NULL,0,NULL);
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
