//! DingTalk's stream and robot API.

use axum::{
    extract::ws::Message,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    APP_ID, Call, Fake, File, Post, Protocol, SECRET, State, markdown::visible, merged, server::reply, string,
};

const MESSAGES: &str = "/v1.0/im/bot/messages/get";
const IMAGE_TYPES: &[&str] = &["jpg", "gif", "png", "bmp"];
const FILE_TYPES: &[&str] = &["doc", "docx", "xls", "xlsx", "ppt", "pptx", "zip", "pdf", "rar"];

/// The protocol of DingTalk.
pub struct DingTalk;

impl Fake<DingTalk> {
    /// The robot's id as a sender.
    pub const BOT: &str = "$:LWCP_v1:$bot";

    /// The lines of configuration that reach it.
    pub fn config(&self) -> String {
        self.settings("dingtalk", ["client_id", "client_secret"])
    }

    /// Someone writes a message with these fields, in a group or else to the robot. With no connection, it is lost.
    pub fn write(&self, group: Option<&str>, from: &str, fields: Value) {
        self.change(|state| {
            let id = state.new_id("msg");
            let message = json!({
                "msgId": id, "createAt": 1_800_000_000_000_u64, "robotCode": APP_ID, "chatbotUserId": Self::BOT,
                "conversationId": group.map_or(format!("cid-with-{from}"), Into::into),
                "conversationType": if group.is_some() { "2" } else { "1" },
                "senderStaffId": from, "senderId": format!("$:LWCP_v1:${from}"), "senderNick": format!("User {from}"),
            });
            let message = merged(message, fields);
            state.messages.insert(id.clone(), message.clone());
            state.push(id.clone(), vec![frame("CALLBACK", MESSAGES, &id, message)]);
        });
    }

    /// Someone presses a button of a post, and so says what its link holds.
    pub fn press(&self, from: &str, post: &Post, button: usize) {
        let said = string(&post.buttons[button]).strip_prefix("dtmd://dingtalkclient/sendMessage?content=");
        let said = said.expect("a link that speaks").replace("%2F", "/").replace("%20", " ");
        let group = Some(&*post.chat).filter(|chat| *chat != from);
        self.write(group, from, json!({"msgtype": "text", "text": {"content": said}}));
    }

    /// Checks that the client is there.
    pub fn ping(&self) {
        self.change(|state| {
            let id = state.new_id("ping");
            state.push(id.clone(), vec![frame("SYSTEM", "ping", &id, json!({"opaque": id}))]);
        });
    }

    /// Asks the client to move to a new connection.
    pub fn ask_to_reconnect(&self) {
        let notice = frame("SYSTEM", "disconnect", "disconnect", json!({"reason": "connection is expired"}));
        self.change(|state| state.outbound.push_back(notice));
    }
}

impl Protocol for DingTalk {
    const PUSHES_AGAIN: bool = false;

    fn answer(state: &mut State, call: &Call) -> Result<Response, (String, Response)> {
        answer(state, call).map_err(|code| (code.clone(), failure(400, &code)))
    }

    fn hear(state: &mut State, frame: Message) -> Result<(), String> {
        let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
        let heard = if let Message::Text(text) = &frame { parse(text) } else { Value::Null };
        let (id, data) = (string(&heard["headers"]["messageId"]), parse(string(&heard["data"])));
        let is_whole = heard["code"] == 200 && heard["headers"]["contentType"] == "application/json";
        match id {
            "disconnect" => Ok(()),
            _ if is_whole && data.is_object() && (!id.starts_with("ping") || data["opaque"] == id) => {
                state.acknowledge(id)
            }
            _ => Err(format!("no acknowledgement: {frame:?}")),
        }
    }
}

fn frame(kind: &str, topic: &str, id: &str, data: Value) -> Message {
    let headers =
        json!({"topic": topic, "messageId": id, "contentType": "application/json", "time": "1800000000000"});
    Message::text(
        json!({"specVersion": "1.0", "type": kind, "headers": headers, "data": data.to_string()}).to_string(),
    )
}

fn answer(state: &mut State, call: &Call) -> Result<Response, String> {
    let fields = &call.fields;
    let is_app = |id: &str, secret: &str| fields[id] == APP_ID && fields[secret] == SECRET;
    let has_written = |field: &str, id: &Value| state.messages.values().any(|message| message[field] == *id);
    if let Some(code) = call.route.strip_prefix("GET /storage/") {
        let file = state.files.get(code).filter(|_| call.token.is_empty()).ok_or("the token left the API")?;
        return Ok(file.bytes.clone().into_response());
    }
    let body = match call.route.trim_start_matches("POST ") {
        "/v1.0/gateway/connections/open" if is_app("clientId", "clientSecret") => {
            require(
                fields["subscriptions"] == json!([{"type": "CALLBACK", "topic": MESSAGES}]),
                "subscriptions",
            )?;
            let (endpoint, ticket) = state.new_ticket();
            json!({"endpoint": endpoint, "ticket": ticket})
        }
        "/v1.0/gateway/connections/open" => return Ok(failure(401, "authFailed")),
        "/v1.0/oauth2/accessToken" if is_app("appKey", "appSecret") => {
            json!({"accessToken": state.new_token(), "expireIn": state.token_life})
        }
        "/v1.0/oauth2/accessToken" => return Ok(failure(400, "invalidClientIdOrSecret")),
        "/media/upload" => upload(state, call)?,
        _ if !state.tokens.contains(&call.token) => return Ok(failure(400, "InvalidAuthentication")),
        _ if fields["robotCode"] != APP_ID => return Err("invalidParameter.robotCode.invalid".into()),
        "/v1.0/robot/messageFiles/download" => {
            let code = string(&fields["downloadCode"]);
            require(state.files.contains_key(code), "invalidParameter.robotCode.downloadCode")?;
            json!({"downloadUrl": format!("{}/storage/{code}?Signature=1", state.origin)})
        }
        "/v1.0/robot/groupMessages/send" => {
            require(
                has_written("conversationId", &fields["openConversationId"]),
                "invalid.openConversationId",
            )?;
            post(state, fields, &fields["openConversationId"])?
        }
        "/v1.0/robot/oToMessages/batchSend" => {
            require(has_written("senderStaffId", &fields["userIds"][0]), "staffId.notExisted")?;
            let nobody = json!({"invalidStaffIdList": [], "flowControlledStaffIdList": []});
            merged(nobody, post(state, fields, &fields["userIds"][0])?)
        }
        _ => return Err("InvalidAction.NotFound".into()),
    };
    Ok(reply(200, body))
}

/// The older API answers 200 whatever happens.
fn upload(state: &mut State, call: &Call) -> Result<Value, String> {
    let fits = |file: &File| file.kind == "media" && (1..=20 << 20).contains(&file.bytes.len());
    let (file, kind) = (call.file.clone().filter(fits).ok_or("media")?, string(&call.fields["type"]));
    require(matches!(kind, "image" | "file"), "type")?;
    let types = if kind == "image" { IMAGE_TYPES } else { FILE_TYPES };
    Ok(if !state.tokens.contains(string(&call.fields["access_token"])) {
        json!({"errcode": 40014, "errmsg": "不合法的access_token"})
    } else if !types.contains(&file.name.rsplit('.').next().unwrap_or_default()) {
        json!({"errcode": 40005, "errmsg": "不合法的文件类型"})
    } else {
        json!({"errcode": 0, "errmsg": "ok", "media_id": state.store(File { kind: kind.into(), ..file })})
    })
}

fn post(state: &mut State, fields: &Value, chat: &Value) -> Result<Value, String> {
    let (template, text) = (string(&fields["msgKey"]), string(&fields["msgParam"]));
    require(!state.is_too_fast("", 20), "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi")?;
    require(text.len() <= 15_000, "invalidParameter.msgParam.tooLong")?;
    let source: Value = serde_json::from_str(text).map_err(|_| "invalidParameter.msgParam.invalid")?;
    require(source["at"].is_null() && fields["at"].is_null(), "the message could ping someone")?;
    let needed =
        |name: &str| source[name].as_str().filter(|it| !it.is_empty()).ok_or(format!("miss.param.{name}"));
    let stored = |name, kind| state.files.get(needed(name).ok()?).filter(|file| file.kind == kind).cloned();
    let mut post = Post { chat: string(chat).into(), source: source.clone(), ..Post::default() };
    match (template, template.strip_prefix("sampleActionCard").map(str::parse)) {
        ("sampleText", _) => post.text = needed("content")?.into(),
        ("sampleImageMsg", _) => post.file = Some(stored("photoURL", "image").ok_or("miss.param.photo")?),
        ("sampleFile", _) => {
            let name = needed("fileType").and(needed("fileName"))?.into();
            post.file = Some(File { name, ..stored("mediaId", "file").ok_or("miss.param.file")? });
        }
        ("sampleMarkdown", buttons) | (_, buttons @ Some(Ok(2..=5))) => {
            post.text = visible(needed("title").and(needed("text"))?, " ")?;
            for number in 1..=buttons.and_then(Result::ok).unwrap_or(0_u8) {
                needed(&format!("actionTitle{number}"))?;
                post.buttons.push(needed(&format!("actionURL{number}"))?.into());
            }
        }
        _ => return Err("invalidParameter.msgKey.invalid".into()),
    }
    let id = state.new_id("sent");
    state.posts.push(Post { id: id.clone(), ..post });
    Ok(json!({"processQueryKey": id}))
}

fn failure(status: u16, code: &str) -> Response {
    reply(status, json!({"code": code, "requestid": "1", "message": "refused"}))
}

fn require(holds: bool, code: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(code.into()) }
}
