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
INSERT INTO "audit" VALUES(1,'run.started','run_6638501d5fec2e12087fa05410c5e','{"at":"2026-12-26T08:12:52.850Z","kind":"run.started","run":"run_6638501d5fec2e12087fa05410c5e","caller":"agent","workflow":"waiting","definition_hash":"a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec","requesters":[]}','4ddc22d18f6c8fcd40679d14295447c4ccd77d3f013b16cdab804774efe62498');
INSERT INTO "audit" VALUES(2,'request.opened','run_6638501d5fec2e12087fa05410c5e','{"at":"2026-12-26T08:12:52.850Z","kind":"request.opened","run":"run_6638501d5fec2e12087fa05410c5e","request":"req_6638501d61e3c32142407f82997ae","step":"review","fingerprint":"f5636e86af43d0c791c6cb5211569812e118610763f08f21e710a3ebda45b4cc","policy":"default","expires_at":"2026-12-27T08:12:52.850Z","requesters":[],"changes":[]}','dac1461bd1d7e5b51ba79a95599e1ad3bd0fd04eb3331004adfeccde1bc9c3e6');
INSERT INTO "audit" VALUES(3,'card.posted','run_6638501d5fec2e12087fa05410c5e','{"at":"2026-12-26T08:12:52.961Z","kind":"card.posted","run":"run_6638501d5fec2e12087fa05410c5e","request":"req_6638501d61e3c32142407f82997ae","to":"slack:C0OPS","problem":null}','3a8e15719655fe32c4c95e0d1dcda3b7c1c10ac1deb6149db5ebac31af98e6b3');
INSERT INTO "audit" VALUES(4,'run.started','run_6638501d77abac3215a1363dada79','{"at":"2026-12-26T08:12:52.962Z","kind":"run.started","run":"run_6638501d77abac3215a1363dada79","caller":"agent","workflow":"doubtful","definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","requesters":[]}','f36516d6b9a04d2fcc8d55cf82622ee7eb385bcdc01fd1be484d4caf7851372e');
INSERT INTO "audit" VALUES(5,'request.opened','run_6638501d77abac3215a1363dada79','{"at":"2026-12-26T08:12:52.962Z","kind":"request.opened","run":"run_6638501d77abac3215a1363dada79","request":"req_6638501d78c74789e9a659d3bd485","step":"review","fingerprint":"a452aef690b69a7f8b70c1aefa4242248d824365c03f86d1657168c76f89b5e8","policy":"default","expires_at":"2026-12-27T08:12:52.962Z","requesters":[],"changes":[]}','8f7210041dd7cefc6ce378b45553ffeef5740bea5e907fe1ae6d31ae038236cb');
INSERT INTO "audit" VALUES(6,'card.posted','run_6638501d77abac3215a1363dada79','{"at":"2026-12-26T08:12:53.019Z","kind":"card.posted","run":"run_6638501d77abac3215a1363dada79","request":"req_6638501d78c74789e9a659d3bd485","to":"slack:C0OPS","problem":null}','59cda0c8e7d7e61210cb97869cc2f030d822b6b29479437af286c7f4322fb933');
INSERT INTO "audit" VALUES(7,'request.approved','run_6638501d77abac3215a1363dada79','{"at":"2026-12-26T08:12:53.135Z","kind":"request.approved","run":"run_6638501d77abac3215a1363dada79","request":"req_6638501d78c74789e9a659d3bd485","step":"review","fingerprint":"a452aef690b69a7f8b70c1aefa4242248d824365c03f86d1657168c76f89b5e8","policy":"default","expires_at":"2026-12-27T08:12:52.962Z","definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_6638501d77abac3215a1363dada79_894d35c1db3e","summary":"","method":"POST","where":"http://shop.invalid/notify (other)"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"看过了","problem":null}','d2239a6d01530ca5f307fb77ea998bc6668c3338d6195b20f5c78219fd80c5f0');
INSERT INTO "audit" VALUES(8,'operation.recorded','run_6638501d77abac3215a1363dada79','{"at":"2026-12-26T08:12:53.135Z","kind":"operation.recorded","run":"run_6638501d77abac3215a1363dada79","operation":"op_6638501d77abac3215a1363dada79_894d35c1db3e","step":"notify","intent_hash":"8e9738a6e6c81be43818ab8ec0001d86db26e2340e250342ba61968e327e378a","method":"POST","where":"http://shop.invalid/notify (other)","approvals":["req_6638501d78c74789e9a659d3bd485"]}','14929ea256cdb00eeb0e8d7d73c3901646a4f3202d265ae3016e3d173b48a571');
INSERT INTO "audit" VALUES(9,'operation.sending','run_6638501d77abac3215a1363dada79','{"at":"2026-12-26T08:12:53.160Z","kind":"operation.sending","run":"run_6638501d77abac3215a1363dada79","operation":"op_6638501d77abac3215a1363dada79_894d35c1db3e","step":"notify","tries":1}','5ff74d86e0811bacb40a297d1d28d98966c8cc04bb0d1073e1284b3f555b2c4c');
INSERT INTO "audit" VALUES(10,'operation.unknown','run_6638501d77abac3215a1363dada79','{"at":"2026-12-26T08:12:53.192Z","kind":"operation.unknown","run":"run_6638501d77abac3215a1363dada79","operation":"op_6638501d77abac3215a1363dada79_894d35c1db3e","step":"notify","tries":1,"status":500,"problem":"[500] Internal Server Error"}','f22d34927deb687a460bd109323d1723495c2b634f4114f7608b0435b1d64a64');
INSERT INTO "audit" VALUES(11,'case.opened','run_6638501d77abac3215a1363dada79','{"at":"2026-12-26T08:12:53.192Z","kind":"case.opened","run":"run_6638501d77abac3215a1363dada79","case":"case_6638501d77abac3215a1363dada79_894d35c1db3e","step":"notify","why":"unknown","version":1}','d6e7ea75e210d15fe0ba1ed23f2afc828ac4d8b98bb3f09858744b47465b0b0c');
INSERT INTO "audit" VALUES(12,'run.started','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.283Z","kind":"run.started","run":"run_6638501dc60c1b8373180594a6818","caller":"agent","workflow":"saga","definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","requesters":[]}','71472274af9b66b8f219dc7c8c652717b5018901ae9201a7c8e513aeda126e84');
INSERT INTO "audit" VALUES(13,'request.opened','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.283Z","kind":"request.opened","run":"run_6638501dc60c1b8373180594a6818","request":"req_6638501dc73ce7fb8621dfcedcf63","step":"review","fingerprint":"87020799482753158e3649bdb9d320b140cdda4c90d64da56628fe21ef722175","policy":"default","expires_at":"2026-12-27T08:12:53.283Z","requesters":[],"changes":[]}','2ea16a39b659a8f97ced70aaa4a5f2a20a8cff8d4b1c79d87dc3c51b28daefe4');
INSERT INTO "audit" VALUES(14,'card.posted','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.335Z","kind":"card.posted","run":"run_6638501dc60c1b8373180594a6818","request":"req_6638501dc73ce7fb8621dfcedcf63","to":"slack:C0OPS","problem":null}','9bb55e737cb94d9d0a91c475c13cb3fdec326969803f59dcb99722df959de60b');
INSERT INTO "audit" VALUES(15,'request.approved','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.451Z","kind":"request.approved","run":"run_6638501dc60c1b8373180594a6818","request":"req_6638501dc73ce7fb8621dfcedcf63","step":"review","fingerprint":"87020799482753158e3649bdb9d320b140cdda4c90d64da56628fe21ef722175","policy":"default","expires_at":"2026-12-27T08:12:53.283Z","definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a","summary":"","method":"POST","where":"http://shop.invalid/reserve (other)"},{"operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2","summary":"","method":"POST","where":"http://shop.invalid/charge (other)"},{"operation":"op_6638501dc60c1b8373180594a6818_097b833c8936","summary":"","method":"POST","where":"http://shop.invalid/ship (other)"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"","problem":null}','a54f77f7e99170b461eb46e0b43bf4d949d5930fc88f7961144aec0f1be5000f');
INSERT INTO "audit" VALUES(16,'operation.recorded','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.451Z","kind":"operation.recorded","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a","step":"reserve","intent_hash":"be62fe0690ec1204024fe46e92b80d45cc0552a25b7a0f796a6c1451501d81c6","method":"POST","where":"http://shop.invalid/reserve (other)","approvals":["req_6638501dc73ce7fb8621dfcedcf63"]}','d82d4633a4e79f6b29752f51f90a9d0db84d8fee1fd2051cc43b80eafd630367');
INSERT INTO "audit" VALUES(17,'operation.sending','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.484Z","kind":"operation.sending","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a","step":"reserve","tries":1}','e17055df614653aec49998273c5511dc01deaa23c41053796a7feef17cb88ceb');
INSERT INTO "audit" VALUES(18,'operation.succeeded','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.504Z","kind":"operation.succeeded","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a","step":"reserve","tries":1,"status":200,"problem":null}','ef89e956a1b99f1ba090ea23dabcb2a9a6a416c75e17927e1c7842d77cb4999b');
INSERT INTO "audit" VALUES(19,'operation.registered','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.504Z","kind":"operation.registered","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a_undo","step":"reserve","intent_hash":"c66616009a5ce7014bc14fb5239e705045660847c44bf53f792a457c9fb7bf4d","method":"POST","where":"http://shop.invalid/undo-reserve (other)","approvals":["req_6638501dc73ce7fb8621dfcedcf63"]}','7fb506bd133771360ec94df1ea0edce1f107671a9778e21b9b7e4003c672840b');
INSERT INTO "audit" VALUES(20,'operation.recorded','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.504Z","kind":"operation.recorded","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2","step":"charge","intent_hash":"ba08852a689edf77d8fca52217fb47f02f397cd861268ed2ecc3d3abfcfb650c","method":"POST","where":"http://shop.invalid/charge (other)","approvals":["req_6638501dc73ce7fb8621dfcedcf63"]}','4a78d94e434c457a90f0a29c3780053a369487cfe8464a3a7df2820ecf16f2c2');
INSERT INTO "audit" VALUES(21,'operation.sending','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.524Z","kind":"operation.sending","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2","step":"charge","tries":1}','46bda62ce62cd0ebd539aac27c784acc09873f856da7cfd27e5722379e410e39');
INSERT INTO "audit" VALUES(22,'operation.succeeded','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.554Z","kind":"operation.succeeded","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2","step":"charge","tries":1,"status":200,"problem":null}','a7763c81e94f79e5372ab0d8d4ad80101acbd629cb1f7ffeb806e7e50b0d2969');
INSERT INTO "audit" VALUES(23,'operation.registered','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.554Z","kind":"operation.registered","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2_undo","step":"charge","intent_hash":"42941fb2581994edbea365abd32b43ca8124ea96d70df52df723d96f26803699","method":"POST","where":"http://shop.invalid/undo-charge (other)","approvals":["req_6638501dc73ce7fb8621dfcedcf63"]}','5b8c3ec6f3fe194ce005aaeeb8b26f8caf2451c260e8b0703eedecd8165ed881');
INSERT INTO "audit" VALUES(24,'operation.recorded','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.554Z","kind":"operation.recorded","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_097b833c8936","step":"ship","intent_hash":"d7bca6a6fa7df5867d12732f67e879fac7bb23aafe00e5cd862d5899565b9b9c","method":"POST","where":"http://shop.invalid/ship (other)","approvals":["req_6638501dc73ce7fb8621dfcedcf63"]}','a8496c63d33889bca622e15e4deebd22f706dc77101585f2a8a48a57fce47e99');
INSERT INTO "audit" VALUES(25,'operation.sending','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.581Z","kind":"operation.sending","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_097b833c8936","step":"ship","tries":1}','1e8e2a181637daa6550c43da1afc51ae4ef964471bf7bd5cdbacba05e214e162');
INSERT INTO "audit" VALUES(26,'operation.failed','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.612Z","kind":"operation.failed","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_097b833c8936","step":"ship","tries":1,"status":422,"problem":"[422] Unprocessable Entity"}','db6e64ec3873fa39bafd97109c34474df8c86c9cd23643dde40bc7b5c9b184df');
INSERT INTO "audit" VALUES(27,'operation.pending','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.612Z","kind":"operation.pending","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2_undo","step":"charge","tries":0}','085bfe4a1e681909e310dd86a3d06b0d1504ecd4aa93a081ea121806662c11de');
INSERT INTO "audit" VALUES(28,'operation.sending','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.664Z","kind":"operation.sending","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2_undo","step":"charge","tries":1}','e8b92932535d046b4ac5891774c611032fd5efa18f21c51583b034655dca9849');
INSERT INTO "audit" VALUES(29,'operation.succeeded','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.702Z","kind":"operation.succeeded","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2_undo","step":"charge","tries":1,"status":200,"problem":null}','951ec84f001351bf96006fc187ab6a0044f12b467093f4255af9af2ce1835f8b');
INSERT INTO "audit" VALUES(30,'operation.pending','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.702Z","kind":"operation.pending","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a_undo","step":"reserve","tries":0}','84653df3c5177d885ba8be1a67254d14f9fd2617b0813bb83848b1f2d2d45a5a');
INSERT INTO "audit" VALUES(31,'operation.sending','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.722Z","kind":"operation.sending","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a_undo","step":"reserve","tries":1}','98892c848a427551d2a4053ba678e14d87e66412f7848d00c9c403855cfd15f6');
INSERT INTO "audit" VALUES(32,'operation.pending','run_6638501dc60c1b8373180594a6818','{"at":"2026-12-26T08:12:53.740Z","kind":"operation.pending","run":"run_6638501dc60c1b8373180594a6818","operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a_undo","step":"reserve","tries":1,"status":503,"problem":"[503] Service Unavailable"}','45af76b64301c187aed298ac01b11aad02c026830df0b486cc784bf01edd1f12');
INSERT INTO "audit" VALUES(33,'run.started','run_6638501e507e0c40a8f1be6033172','{"at":"2026-12-26T08:12:53.830Z","kind":"run.started","run":"run_6638501e507e0c40a8f1be6033172","caller":"agent","workflow":"action:rotate","definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","requesters":[]}','fdc33c8d389cb9fe9900f0a886bd40e98634455377cdda0bea221ea4676d54c8');
INSERT INTO "audit" VALUES(34,'request.opened','run_6638501e507e0c40a8f1be6033172','{"at":"2026-12-26T08:12:53.830Z","kind":"request.opened","run":"run_6638501e507e0c40a8f1be6033172","request":"req_6638501e52c60ceaf537431a8dcaa","step":"review","fingerprint":"3bb68be5768e9ff7781af83ad1d21cc5ee3784d71d5da7e4d7d140476fe593bc","policy":"default","expires_at":"2026-12-27T08:12:53.830Z","requesters":[],"changes":[]}','3fd776970c041da304fa2f7416f93db3699238bc4a1073ceff4a236c2bb99e7b');
INSERT INTO "audit" VALUES(35,'card.posted','run_6638501e507e0c40a8f1be6033172','{"at":"2026-12-26T08:12:53.914Z","kind":"card.posted","run":"run_6638501e507e0c40a8f1be6033172","request":"req_6638501e52c60ceaf537431a8dcaa","to":"slack:C0OPS","problem":null}','6f29d19e130570967580f8ab31ff489e35c09bd691890f3ff4ee93126124835a');
INSERT INTO "audit" VALUES(36,'request.approved','run_6638501e507e0c40a8f1be6033172','{"at":"2026-12-26T08:12:53.984Z","kind":"request.approved","run":"run_6638501e507e0c40a8f1be6033172","request":"req_6638501e52c60ceaf537431a8dcaa","step":"review","fingerprint":"3bb68be5768e9ff7781af83ad1d21cc5ee3784d71d5da7e4d7d140476fe593bc","policy":"default","expires_at":"2026-12-27T08:12:53.830Z","definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_6638501e507e0c40a8f1be6033172_4391e6ad96d3","summary":"","method":"CALL","where":"rotate"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"","problem":null}','5abc329aa0b46b14b71bc62174045575e288e7c7f503558e9c0df2e84c30bee6');
INSERT INTO "audit" VALUES(37,'operation.recorded','run_6638501e507e0c40a8f1be6033172','{"at":"2026-12-26T08:12:53.984Z","kind":"operation.recorded","run":"run_6638501e507e0c40a8f1be6033172","operation":"op_6638501e507e0c40a8f1be6033172_4391e6ad96d3","step":"act","intent_hash":"1b74294e0713a390dfa5193cec6371bdc26772a4aa87dd1363c090e9226580cd","method":"CALL","where":"rotate","approvals":["req_6638501e52c60ceaf537431a8dcaa"]}','7448e010c189d0baa9fc409d0a27c64337940adb642a202d7f47e6e8a1b13d98');
CREATE TABLE audit_head (
	id INTEGER NOT NULL, 
	seq BIGINT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit_head" VALUES(1,37,'7448e010c189d0baa9fc409d0a27c64337940adb642a202d7f47e6e8a1b13d98');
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
INSERT INTO "cases" VALUES('case_6638501d77abac3215a1363dada79_894d35c1db3e','run_6638501d77abac3215a1363dada79','open','unknown',1,'[]',1.79827277319234085086e+09);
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
INSERT INTO "deliveries" VALUES('req_6638501d61e3c32142407f82997ae-a5a68b15af1f','req_6638501d61e3c32142407f82997ae','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798272772.945637","look":"8470ace3a43a271b"}',NULL,1.7982727728508930207e+09);
INSERT INTO "deliveries" VALUES('req_6638501d78c74789e9a659d3bd485-89fe88651562','req_6638501d78c74789e9a659d3bd485','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798272773.010350","look":"b2556c0eafb7c77f"}',NULL,1.79827277296295619008e+09);
INSERT INTO "deliveries" VALUES('req_6638501dc73ce7fb8621dfcedcf63-135259e297eb','req_6638501dc73ce7fb8621dfcedcf63','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798272773.325967","look":"97e87a56c9cd9f4f"}',NULL,1.79827277328396677971e+09);
INSERT INTO "deliveries" VALUES('req_6638501e52c60ceaf537431a8dcaa-2ce0c0eb7937','req_6638501e52c60ceaf537431a8dcaa','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798272773.904837","look":"d08a430123f4e24f"}',NULL,1.7982727738303837776e+09);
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
INSERT INTO "operations" VALUES('op_6638501d77abac3215a1363dada79_894d35c1db3e','run_6638501d77abac3215a1363dada79','notify','unknown','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/notify","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/notify (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_6638501d78c74789e9a659d3bd485"],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','8e9738a6e6c81be43818ab8ec0001d86db26e2340e250342ba61968e327e378a','{"sent":1,"failures":1,"part":0,"in_doubt":true,"looks":0,"has_case":true,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[500] Internal Server Error","details":{"status":500,"statusText":"Internal Server Error","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"voided":null,"changes":[],"fresh_reads":{}}',1.79827277313501358033e+09);
INSERT INTO "operations" VALUES('op_6638501dc60c1b8373180594a6818_701f2e8d384a','run_6638501dc60c1b8373180594a6818','reserve','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/reserve","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/reserve (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_6638501dc73ce7fb8621dfcedcf63"],"watches":[],"lookup":null,"handler":{"connector":"other","params":{"url":null,"path":"/undo-reserve","method":"POST","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','be62fe0690ec1204024fe46e92b80d45cc0552a25b7a0f796a6c1451501d81c6','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79827277345192122455e+09);
INSERT INTO "operations" VALUES('op_6638501dc60c1b8373180594a6818_701f2e8d384a_undo','run_6638501dc60c1b8373180594a6818','reserve','pending','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/undo-reserve","headers":{},"bodies":[null],"where":"http://shop.invalid/undo-reserve (other)","text":"","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_6638501dc73ce7fb8621dfcedcf63"],"watches":[],"lookup":null,"handler":null,"undoes":{"operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a","result":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"rank":1,"only_a_notice":false,"problem":""},"child":null,"launched_by":null}','c66616009a5ce7014bc14fb5239e705045660847c44bf53f792a457c9fb7bf4d','{"sent":1,"failures":1,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[503] Service Unavailable","details":{"status":503,"statusText":"Service Unavailable","headers":{"retry-after":"200","content-type":"application/json; charset=utf-8","content-length":"2","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{}}},"voided":null,"changes":[],"fresh_reads":{}}',1.79827277350408315653e+09);
INSERT INTO "operations" VALUES('op_6638501dc60c1b8373180594a6818_e9da17c76dc2','run_6638501dc60c1b8373180594a6818','charge','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/charge","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/charge (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_6638501dc73ce7fb8621dfcedcf63"],"watches":[],"lookup":null,"handler":{"connector":"other","params":{"url":null,"path":"/undo-charge","method":"POST","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','ba08852a689edf77d8fca52217fb47f02f397cd861268ed2ecc3d3abfcfb650c','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79827277350408315653e+09);
INSERT INTO "operations" VALUES('op_6638501dc60c1b8373180594a6818_e9da17c76dc2_undo','run_6638501dc60c1b8373180594a6818','charge','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/undo-charge","headers":{},"bodies":[null],"where":"http://shop.invalid/undo-charge (other)","text":"","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_6638501dc73ce7fb8621dfcedcf63"],"watches":[],"lookup":null,"handler":null,"undoes":{"operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2","result":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"rank":2,"only_a_notice":false,"problem":""},"child":null,"launched_by":null}','42941fb2581994edbea365abd32b43ca8124ea96d70df52df723d96f26803699','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79827277355421781537e+09);
INSERT INTO "operations" VALUES('op_6638501dc60c1b8373180594a6818_097b833c8936','run_6638501dc60c1b8373180594a6818','ship','failed','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/ship","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/ship (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[]},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_6638501dc73ce7fb8621dfcedcf63"],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','d7bca6a6fa7df5867d12732f67e879fac7bb23aafe00e5cd862d5899565b9b9c','{"sent":1,"failures":1,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"voided":null,"changes":[],"fresh_reads":{}}',1.79827277355421781537e+09);
INSERT INTO "operations" VALUES('op_6638501e507e0c40a8f1be6033172_4391e6ad96d3','run_6638501e507e0c40a8f1be6033172','act','pending','{"call":{"connector":null,"target":"rotate","method":"CALL","path":"","headers":{},"bodies":[null],"where":"rotate","text":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}","mentions":[],"lane":"callers","rate_limits":[]},"is_write":true,"definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","timeout":86400.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_6638501e52c60ceaf537431a8dcaa"],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','1b74294e0713a390dfa5193cec6371bdc26772a4aa87dd1363c090e9226580cd','{"sent":0,"failures":0,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79827277398468303674e+09);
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
INSERT INTO "requests" VALUES('req_6638501d61e3c32142407f82997ae','run_6638501d5fec2e12087fa05410c5e',1,'pending','default','f5636e86af43d0c791c6cb5211569812e118610763f08f21e710a3ebda45b4cc','{"run":"run_6638501d5fec2e12087fa05410c5e","step":"review","step_run":"run_6638501d5fec2e12087fa05410c5e-1","state_version":0,"definition_hash":"a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["publish"],"values":{},"watched":{},"actions":[{"step":"publish","operation_id":"op_6638501d5fec2e12087fa05410c5e_88273a824706","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/publish (other)","headers":{"Content-Type":"application/json"},"text":"{\n  \"text\": \"周报\"\n}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798272772.850893,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.7982727728508930207e+09,1.79835917285089302063e+09,NULL);
INSERT INTO "requests" VALUES('req_6638501d78c74789e9a659d3bd485','run_6638501d77abac3215a1363dada79',1,'approved','default','a452aef690b69a7f8b70c1aefa4242248d824365c03f86d1657168c76f89b5e8','{"run":"run_6638501d77abac3215a1363dada79","step":"review","step_run":"run_6638501d77abac3215a1363dada79-1","state_version":0,"definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["notify"],"values":{},"watched":{},"actions":[{"step":"notify","operation_id":"op_6638501d77abac3215a1363dada79_894d35c1db3e","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/notify (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true,"notes":"看过了"},"note":"看过了","nonce":null,"at":1798272773.1350136}],"stage":0,"stage_began_at":1798272772.9629562,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"unknown","steps":{"op_6638501d77abac3215a1363dada79_894d35c1db3e":["notify","unknown"]},"problem":"[500] Internal Server Error"}',1.79827277296295619008e+09,1.79835917296295619014e+09,1.79827277313501358033e+09);
INSERT INTO "requests" VALUES('req_6638501dc73ce7fb8621dfcedcf63','run_6638501dc60c1b8373180594a6818',1,'approved','default','87020799482753158e3649bdb9d320b140cdda4c90d64da56628fe21ef722175','{"run":"run_6638501dc60c1b8373180594a6818","step":"review","step_run":"run_6638501dc60c1b8373180594a6818-1","state_version":0,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["reserve","charge","ship"],"values":{},"watched":{},"actions":[{"step":"reserve","operation_id":"op_6638501dc60c1b8373180594a6818_701f2e8d384a","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/reserve (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shop.invalid/undo-reserve (other)","conditional":false,"repeated":false},{"step":"charge","operation_id":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/charge (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shop.invalid/undo-charge (other)","conditional":false,"repeated":false},{"step":"ship","operation_id":"op_6638501dc60c1b8373180594a6818_097b833c8936","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/ship (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":null,"at":1798272773.4519212}],"stage":0,"stage_began_at":1798272773.2839668,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"running","steps":{"op_6638501dc60c1b8373180594a6818_097b833c8936":["ship","failed"],"op_6638501dc60c1b8373180594a6818_e9da17c76dc2":["charge","undone"],"op_6638501dc60c1b8373180594a6818_701f2e8d384a":["reserve","succeeded"]},"problem":""}',1.79827277328396677971e+09,1.79835917328396677978e+09,1.79827277345192122455e+09);
INSERT INTO "requests" VALUES('req_6638501e52c60ceaf537431a8dcaa','run_6638501e507e0c40a8f1be6033172',1,'approved','default','3bb68be5768e9ff7781af83ad1d21cc5ee3784d71d5da7e4d7d140476fe593bc','{"run":"run_6638501e507e0c40a8f1be6033172","step":"review","step_run":"run_6638501e507e0c40a8f1be6033172-1","state_version":0,"definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"a68d4e63d07775894ce740e3015f2c2210ba6dbf27a34e5ae9928522a9b5d82b","covered_steps":["act"],"values":{"inputs":{"token":"[secret 2d010f91182d5528ac04fb40d48f79de]"}},"watched":{},"actions":[{"step":"act","operation_id":"op_6638501e507e0c40a8f1be6033172_4391e6ad96d3","summary":"","connector":null,"target":"rotate","method":"CALL","where":"rotate","headers":{},"text":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"rotate","requester":"agent","title":"Refund A1?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":null,"at":1798272773.984683}],"stage":0,"stage_began_at":1798272773.8303838,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"unclaimed","steps":{},"problem":""}',1.7982727738303837776e+09,1.79835917383038377767e+09,1.79827277398468303674e+09);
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
INSERT INTO "runs" VALUES('run_6638501d5fec2e12087fa05410c5e','waiting','a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{},"variables":{},"cursor":{"step":{"guard":true,"position":1}},"positions":1,"live":{"1":{"position":1,"name":"review","type":"waitForApproval","status":"waiting_for_input","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798272772.850893,"finished_at":null}},"choices":{},"reads":{},"grants":[],"asking":{"step":"review","request_id":"req_6638501d61e3c32142407f82997ae","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',1,1.7982727728508930207e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_6638501d77abac3215a1363dada79','doubtful','8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9','waiting',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-26T08:12:53.135Z","channel":"api"}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"notify","type":"http","status":"waiting","input":{"method":"POST","url":"http://shop.invalid/notify (other)","body":"{}"},"output":null,"error":null,"withheld":false,"operation":"op_6638501d77abac3215a1363dada79_894d35c1db3e","started_at":1798272773.1350136,"finished_at":null}},"choices":{},"reads":{},"grants":[{"step":"review","step_run":"run_6638501d77abac3215a1363dada79-1","request_id":"req_6638501d78c74789e9a659d3bd485","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_6638501d78c74789e9a659d3bd485":{"result":"unknown","steps":{"op_6638501d77abac3215a1363dada79_894d35c1db3e":["notify","unknown"]},"problem":"[500] Internal Server Error"}},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',3,1.79827277296295619008e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_6638501dc60c1b8373180594a6818','saga','1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43','running',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-26T08:12:53.451Z","channel":"api"}},"reserve":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}}},"charge":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}}},"ship":{"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}}}},"variables":{},"cursor":{"at":3,"step":{"guard":true,"position":4,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"fallback":{}}},"positions":4,"live":{},"choices":{},"reads":{},"grants":[{"step":"review","step_run":"run_6638501dc60c1b8373180594a6818-1","request_id":"req_6638501dc73ce7fb8621dfcedcf63","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_6638501dc73ce7fb8621dfcedcf63":{"result":"running","steps":{"op_6638501dc60c1b8373180594a6818_097b833c8936":["ship","failed"],"op_6638501dc60c1b8373180594a6818_e9da17c76dc2":["charge","undone"],"op_6638501dc60c1b8373180594a6818_701f2e8d384a":["reserve","succeeded"]},"problem":""}},"cards_to_save":[],"compensations":2,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":{"status":"failed","outcome":"failed","error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"compensate":true,"forced":false},"outputs":null,"not_undone":[],"restored":null}',7,1.79827277328396677971e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_6638501e507e0c40a8f1be6033172','action:rotate','51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3','running',NULL,NULL,'agent','approval',NULL,NULL,NULL,'{"inputs":{"token":"[secret 2d010f91182d5528ac04fb40d48f79de]"},"metadata":{"title":"Refund A1?","message":"","secret":["token"],"policy":null,"editable":[]},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-26T08:12:53.984Z","channel":"api"}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"act","type":"claim","status":"running","input":{"method":"CALL","url":"rotate","body":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}"},"output":null,"error":null,"withheld":false,"operation":"op_6638501e507e0c40a8f1be6033172_4391e6ad96d3","started_at":1798272773.984683,"finished_at":null}},"choices":{},"reads":{},"grants":[{"step":"review","step_run":"run_6638501e507e0c40a8f1be6033172-1","request_id":"req_6638501e52c60ceaf537431a8dcaa","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_6638501e52c60ceaf537431a8dcaa":{"result":"unclaimed","steps":{},"problem":""}},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',2,1.7982727738303837776e+09,NULL,NULL);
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
INSERT INTO "step_runs" VALUES('run_6638501d77abac3215a1363dada79',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798272772.9629562,"finished_at":1798272773.1350136}');
INSERT INTO "step_runs" VALUES('run_6638501dc60c1b8373180594a6818',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798272773.2839668,"finished_at":1798272773.4519212}');
INSERT INTO "step_runs" VALUES('run_6638501dc60c1b8373180594a6818',2,'{"position":2,"name":"reserve","type":"http","status":"completed","input":{"method":"POST","url":"http://shop.invalid/reserve (other)","body":"{}"},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"withheld":false,"operation":"op_6638501dc60c1b8373180594a6818_701f2e8d384a","started_at":1798272773.4519212,"finished_at":1798272773.5040832}');
INSERT INTO "step_runs" VALUES('run_6638501dc60c1b8373180594a6818',3,'{"position":3,"name":"charge","type":"http","status":"completed","input":{"method":"POST","url":"http://shop.invalid/charge (other)","body":"{}"},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"withheld":false,"operation":"op_6638501dc60c1b8373180594a6818_e9da17c76dc2","started_at":1798272773.5040832,"finished_at":1798272773.5542178}');
INSERT INTO "step_runs" VALUES('run_6638501dc60c1b8373180594a6818',4,'{"position":4,"name":"ship","type":"http","status":"failed","input":{"method":"POST","url":"http://shop.invalid/ship (other)","body":"{}"},"output":null,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Sat, 26 Dec 2026 08:12:53 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"withheld":false,"operation":"op_6638501dc60c1b8373180594a6818_097b833c8936","started_at":1798272773.5542178,"finished_at":1798272773.6128566}');
INSERT INTO "step_runs" VALUES('run_6638501e507e0c40a8f1be6033172',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Refund A1?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798272773.8303838,"finished_at":1798272773.984683}');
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
INSERT INTO "work" VALUES('request','req_6638501d61e3c32142407f82997ae','request',1.79835917285089302063e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('operation','op_6638501dc60c1b8373180594a6818_701f2e8d384a_undo','connector:other',1.79827297374000430107e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('lookup','op_6638501e507e0c40a8f1be6033172_4391e6ad96d3','lookup',1.7983591739846830368e+09,NULL,0,NULL);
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
