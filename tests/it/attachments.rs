//! Images, voice messages and text files.

use std::{fs, io::Cursor};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageFormat, Rgba, RgbaImage};
use peacrab_testkit::{Ran, Script, Site, answer};
use serde_json::json;

use crate::support::*;

pub const VOICE: &[u8] = "OggS\0\x02 ......................OpusHead says:明天提醒我\0".as_bytes();

/// Noise, which no format can make small.
pub fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let (mut random, mut bytes) = (fastrand::Rng::with_seed(1), Cursor::new(Vec::new()));
    let image = DynamicImage::from(RgbaImage::from_fn(width, height, |_, _| {
        Rgba((random.u32(..) | 0xFF << 24).to_le_bytes())
    }));
    DynamicImage::from(image.into_rgb8()).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

async fn attach(site: &Site, name: &str, bytes: &[u8]) -> Ran {
    let path = site.home().join(name);
    fs::write(&path, bytes).unwrap();
    site.run(&["ask", "-s", "s", "--attach", path.to_str().unwrap()]).await
}

fn seen(site: &Site) -> Vec<Vec<u8>> {
    site.model
        .requests()
        .last()
        .unwrap()
        .images()
        .iter()
        .map(|image| BASE64_STANDARD.decode(image).unwrap())
        .collect()
}

#[tokio::test]
async fn an_image_reaches_each_dialect_and_lies_beside_the_journal() {
    for site in sites() {
        let png = picture(40, 30, ImageFormat::Png);
        site.model.otherwise(|_| Script::say("ok"));
        attach(&site, "a.png", &png).await.answer();
        site.ask("s", "and now?").await.answer();
        assert_eq!(seen(&site), [png]);
        assert!(site.model.request(1).await.extends(&site.model.request(0).await));
        lacks(fs::read_to_string(site.journal("s")).unwrap(), "iVBOR");
        site.run(&["sessions", "delete", "s"]).await.answer();
        assert!(!site.journal("s").with_extension("files").exists());
    }
}

#[tokio::test]
async fn pitfall_6_a_large_photo_is_shrunk_and_set_upright_and_a_bad_one_refused_on_arrival() {
    let site = site();
    site.model.otherwise(|_| Script::say("ok"));
    let large = picture(2400, 900, ImageFormat::Png);
    assert!(large.len() > 6_000_000);
    let small = picture(40, 30, ImageFormat::Jpeg);
    let turned_right =
        b"\xFF\xE1\0\x22Exif\0\0MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    for (bytes, size) in [
        (large, (1568, 588)),
        ([&small[..2], turned_right, &small[2..]].concat(), (30, 40)),
        (picture(9, 9, ImageFormat::WebP), (9, 9)),
    ] {
        attach(&site, "misnamed.txt", &bytes).await.answer();
        let sent = seen(&site).pop().unwrap();
        assert!(sent.len() <= 1 << 20);
        assert_eq!(image::load_from_memory(&sent).unwrap().into_rgb8().dimensions(), size);
    }
    has(
        attach(&site, "torn.png", &picture(40, 30, ImageFormat::Png)[..99]).await.error(),
        "cannot attach torn.png: cannot read the image",
    );
    has(attach(&site, "a.zip", b"PK\x03\x04\0\0\xff").await.error(), "it is damaged");
    assert_eq!(site.model.requests().len(), 3);
}

#[tokio::test]
async fn pitfall_6_a_refused_image_becomes_a_note_and_only_the_latest_ten_are_sent() {
    let site = site();
    site.model.otherwise(|_| Script::say("ok"));
    for n in 1..=11 {
        attach(&site, &format!("{n}.png"), &picture(n, 1, ImageFormat::Png)).await.answer();
    }
    assert_eq!((seen(&site).len(), &seen(&site)[0]), (10, &picture(2, 1, ImageFormat::Png)));

    site.model.will([Script::refuse(400, "Could not process image")]);
    has(attach(&site, "odd.png", &picture(1, 9, ImageFormat::Png)).await.stderr, "without the image");
    site.ask("s", "text").await.answer();
    assert_eq!(seen(&site).len(), 10);
    has(site.model.requests().pop().unwrap().raw, "The image odd.png cannot be shown");

    site.configure("models.\"fake/m\".images = false");
    site.ask("s", "text").await.answer();
    assert!(seen(&site).is_empty());
}

#[tokio::test]
async fn a_voice_message_is_transcribed_and_a_text_file_read() {
    let site = site();
    site.model.otherwise(|request| Script::say(request.prompt()));
    has(attach(&site, "v.oga", VOICE).await.error(), "voice_model");
    site.configure("agents.main.voice_model = \"fake/whisper\"");
    has(attach(&site, "v.oga", VOICE).await.answer(), "[Voice message, transcribed]\n明天提醒我");
    has(call(&site, "search_memory", json!({"query": "提醒"})).await.unwrap(), "明天提醒我");
    has(attach(&site, "v.ogg", b"OggS\0 silence").await.error(), "whisper: HTTP 400: Invalid file format");
    has(attach(&site, "n.md", "\u{feff}a\r\nb".as_bytes()).await.answer(), "[File n.md]\na\nb");
}

#[tokio::test]
async fn a_transcription_is_charged_and_counts_towards_the_cap() {
    let site = site();
    site.configure(
        "agents.main.voice_model = 'fake/whisper'\nspending.daily_usd = 0.2\n\
         models = { 'fake/whisper'.price = { input = 1000, output = 5000 }, 'fake/m'.price = { input = 1, output = 1 } }",
    );
    has(attach(&site, "v.oga", VOICE).await.error(), "daily cap");
    let usage = json!({"input": 200, "output": 10, "cache_read": 0, "cache_write": 0, "usd": 0.25});
    for (by, name) in [("model", "fake/whisper"), ("session", "main/s")] {
        let rows = site.run(&["usage", "--by", by, "--json"]).await;
        assert_eq!(rows.answer(), json!([{"name": name, "calls": 1, "usage": usage}]).to_string());
    }
}

#[tokio::test]
async fn the_api_takes_images_and_audio_and_keeps_an_earlier_picture_in_view() {
    let site = site();
    site.configure("agents.main.voice_model = \"fake/whisper\"");
    site.model.will([Script::say("ok")]);
    let png = picture(4, 4, ImageFormat::Png);
    let messages = json!([
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{}", BASE64_STANDARD.encode(&png))}}]},
        {"role": "assistant", "content": "Nice."},
        {"role": "user", "content": [{"type": "input_audio", "input_audio": {"data": BASE64_STANDARD.encode(VOICE), "format": "wav"}}]},
    ]);
    let server = site.serve().await;
    for _ in 0..2 {
        let request =
            server.post(&json!({"model": "main", "messages": messages})).header("idempotency-key", "k");
        assert_eq!(answer(request.send().await.unwrap()).await, "ok");
    }
    assert_eq!(seen(&site), [png]);
    has(site.model.request(0).await.prompt(), "明天提醒我");
}
