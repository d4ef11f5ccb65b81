//! Makes an image one that every vendor takes.

use std::io::Cursor;

use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits, Rgb, RgbImage,
    codecs::jpeg::JpegEncoder,
};
use tokio::{sync::Semaphore, task::spawn_blocking};

/// Anthropic scales a longer side down to this, and other vendors to about the same.
const MAX_SIDE: u32 = 1568;
/// Ten of these fit every vendor's limit on a request.
const MAX_IMAGE_BYTES: usize = 1 << 20;
/// Room for a photo of 100 megapixels.
const MAX_DECODED_BYTES: u64 = 320 << 20;

/// Decoded photos are large, so they take turns.
static DECODING: Semaphore = Semaphore::const_new(1);

/// Its new media type and bytes.
pub async fn fit_image(bytes: Vec<u8>) -> Result<(&'static str, Vec<u8>), String> {
    let _turn = DECODING.acquire().await;
    let fitted = spawn_blocking(|| encode(bytes)).await.map_err(|error| error.to_string())?;
    let (format, bytes) = fitted.map_err(|error| match error {
        ImageError::Limits(_) => {
            format!("its pixels take over {} MB; scale it down", MAX_DECODED_BYTES >> 20)
        }
        error => format!("cannot read the image: {error}"),
    })?;
    Ok((format.to_mime_type(), bytes))
}

/// Encodes it anew and upright, which also sheds the place where it was taken. A PNG that is small
/// enough stays sharp, and all else becomes a JPEG.
fn encode(bytes: Vec<u8>) -> ImageResult<(ImageFormat, Vec<u8>)> {
    let (mut reader, mut limits) =
        (ImageReader::new(Cursor::new(&bytes)).with_guessed_format()?, Limits::default());
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    reader.limits(limits.clone());
    let (format, mut decoder) = (reader.format(), reader.into_decoder()?);
    limits.reserve(decoder.total_bytes())?;
    let is_small_png = format == Some(ImageFormat::Png) && bytes.len() <= MAX_IMAGE_BYTES;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    if image.width().max(image.height()) > MAX_SIDE {
        image = image.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    image.apply_orientation(orientation);
    if is_small_png {
        let mut png = Cursor::new(Vec::new());
        image.write_to(&mut png, ImageFormat::Png)?;
        if png.get_ref().len() <= MAX_IMAGE_BYTES {
            return Ok((ImageFormat::Png, png.into_inner()));
        }
    }

    let image = image.into_rgba8();
    let on_white = RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|colour| ((colour * alpha + 255 * (255 - alpha)) / 255) as u8))
    });
    let mut jpeg = Vec::new();
    for quality in [85, 60, 30, 10] {
        jpeg.clear();
        JpegEncoder::new_with_quality(&mut jpeg, quality).encode_image(&on_white)?;
        if jpeg.len() <= MAX_IMAGE_BYTES {
            break;
        }
    }
    Ok((ImageFormat::Jpeg, jpeg))
}
