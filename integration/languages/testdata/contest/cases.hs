import Control.Monad
import Data.Array.IO
import qualified Data.ByteString.Char8 as B
import Data.List (foldl')

depth :: Int -> Int
depth 0 = 0
depth n = 1 + depth (n - 1)

ones :: Int -> IO (IOUArray Int Int)
ones n = newArray (1, n) 1

main = do
  which : n : rest <- map (maybe 0 fst . B.readInt) . B.words <$> B.getContents
  case which of
    1 -> print (foldl' (+) 0 rest)
    2 -> print (depth n)
    3 -> ones n >>= \a -> (n *) <$> readArray a n >>= print
    4 -> error "on purpose"
    5 -> print (until (< 0) (+ 1) (toInteger n))
    6 -> replicateM n (ones 1000000) >>= mapM (`readArray` 1) >>= print . sum
    7 -> forever (putStrLn (replicate n 'x'))
